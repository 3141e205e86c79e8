// Package memory keeps a job's stacks within the memory that it has.
package memory

import (
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
)

// Free returns how many more bytes the job may use: the least that its cgroups and the machine leave.
// Where the system does not tell, as on macOS, there is no end to it.
func Free(system fs.FS) int64 {
	free := int64(math.MaxInt64)
	if available, found := number(system, "proc/meminfo", "MemAvailable:"); found {
		free = available << 10
	}
	groups, _ := fs.ReadFile(system, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		root, limitFile, used := "sys/fs/cgroup", "memory.max", []string{"anon", "shmem"}
		if len(fields) == 3 && fields[1] == "memory" {
			root, limitFile, used = "sys/fs/cgroup/memory", "memory.limit_in_bytes", []string{"total_rss", "total_shmem"}
		} else if len(fields) != 3 || fields[1] != "" {
			continue
		}
		// A container sees its own group at the root, whatever its path is called.
		for dir := path.Join(root, fields[2]); strings.HasPrefix(dir, root); dir = path.Dir(dir) {
			if left, limited := number(system, path.Join(dir, limitFile), ""); limited {
				// The rest is the files' cache, which the kernel gives back.
				for _, kind := range used {
					bytes, _ := number(system, path.Join(dir, "memory.stat"), kind+" ")
					left -= bytes
				}
				free = min(free, left)
			}
		}
	}
	return free
}

func number(system fs.FS, file, label string) (int64, bool) {
	data, _ := fs.ReadFile(system, file)
	for line := range strings.Lines(string(data)) {
		if rest, found := strings.CutPrefix(line, label); found {
			n, err := strconv.ParseInt(append(strings.Fields(rest), "")[0], 10, 64)
			return n, err == nil
		}
	}
	return 0, false
}
