package gitlabtest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
)

func (s *Server) getRawFile(r *request) (any, error) {
	commit := s.git.Resolve(cmp.Or(r.text("ref"), "HEAD"))
	if commit == "" {
		return nil, notFound("Commit")
	}
	content, err := s.git.Show(commit, r.PathValue("file"))
	if err != nil {
		return nil, notFound("File")
	}
	return content, nil
}

// Packages holds the generic packages' files, by package/version/file.
func (s *Server) Packages() map[string][]byte {
	defer s.lock()()
	return maps.Clone(s.packages)
}

// Publish stores a package's file, as any Developer may (J7). The newest of a name is the one that is served.
func (s *Server) Publish(file string, content []byte) {
	defer s.lock()()
	s.packages[file] = content
}

func (r *request) packageFile() string {
	return path.Join(r.PathValue("package"), r.PathValue("version"), r.PathValue("file"))
}

func (s *Server) putPackageFile(r *request) (any, error) {
	if s.options.PackagesOff {
		return nil, errForbidden
	}
	content, err := io.ReadAll(r.Body)
	s.packages[r.packageFile()], r.status = content, http.StatusCreated
	return object{"message": "201 Created"}, err
}

func (s *Server) getPackageFile(r *request) (any, error) {
	content, found := s.packages[r.packageFile()]
	switch {
	case s.options.PackagesOff:
		return nil, errForbidden
	case !found:
		return nil, notFound("Package")
	}
	return content, nil
}

// packageID stands for a name and a version.
func packageID(file string) int64 { return int64(crc32.ChecksumIEEE([]byte(path.Dir(file)))) }

// listPackages matches a part of the name, as GitLab does.
func (s *Server) listPackages(r *request) (any, error) {
	if s.options.PackagesOff {
		return nil, errForbidden
	}
	files := slices.CompactFunc(slices.Sorted(maps.Keys(s.packages)), func(a, b string) bool { return packageID(a) == packageID(b) })
	return page(r, files, func(file string) bool {
		parts := strings.Split(file, "/")
		return strings.Contains(parts[0], r.text("package_name")) && parts[1] == cmp.Or(r.text("package_version"), parts[1])
	}, func(file string) object {
		parts := strings.Split(file, "/")
		return object{"id": packageID(file), "name": parts[0], "version": parts[1], "package_type": "generic"}
	}), nil
}

func (s *Server) listPackageFiles(r *request) (any, error) {
	return page(r, slices.Sorted(maps.Keys(s.packages)), func(file string) bool { return packageID(file) == r.id("id") }, func(file string) object {
		return object{"id": 1 + int64(crc32.ChecksumIEEE([]byte(file))), "file_name": path.Base(file), "file_sha256": fmt.Sprintf("%x", sha256.Sum256(s.packages[file]))}
	}), nil
}
