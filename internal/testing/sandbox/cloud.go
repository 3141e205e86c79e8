package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A folder outside every clone plays the cloud: what an apply makes there outlives the job, and can
// be changed behind the tool's back. The functions that return code are meant to be joined with +.

// Resource is the code of terraform_data.NAME, which needs no provider and so is the quickest to
// plan. Another input updates it in place.
func Resource(name, input string) string {
	return fmt.Sprintf("resource \"terraform_data\" %q {\n  input = %q\n}\n", name, input)
}

// Provisioned is the code of terraform_data.NAME, whose creation runs a shell command after those
// of the resources named in after.
func Provisioned(name, command string, after ...string) string {
	var needs strings.Builder
	for _, other := range after {
		needs.WriteString("terraform_data." + other + ", ")
	}
	return fmt.Sprintf("resource \"terraform_data\" %q {\n  depends_on = [%s]\n  provisioner \"local-exec\" {\n    command = %q\n  }\n}\n",
		name, needs.String(), command)
}

// Journaled is the code of terraform_data.NAME, which adds its name to the Journal each time it is created.
func (s *Sandbox) Journaled(name string, after ...string) string {
	return Provisioned(name, fmt.Sprintf("echo %s >> '%s'", name, s.CloudPath("journal")), after...)
}

// Journal lists what was really created, in order, whatever the state and the bot say.
func (s *Sandbox) Journal() []string { return strings.Fields(s.ReadCloud("journal")) }

// CloudFile is the code of local_file.NAME, a real object in the cloud. After WriteCloud or
// RemoveCloud its provider reports it as gone, and plans to create it again.
func (s *Sandbox) CloudFile(name, content string) string {
	return fmt.Sprintf("resource \"local_file\" %q {\n  filename = %q\n  content  = %q\n}\n", name, s.CloudPath(name), content)
}

// CloudData is an expression for an object's content at the time of the plan, with which a plan can
// change while the code does not.
func (s *Sandbox) CloudData(name string) string { return fmt.Sprintf("file(%q)", s.CloudPath(name)) }

// CloudPath is where an object of the cloud is.
func (s *Sandbox) CloudPath(name string) string { return filepath.Join(s.dir, "cloud", name) }

// ReadCloud is an object's content, or "" if there is no such object.
func (s *Sandbox) ReadCloud(name string) string {
	content, err := os.ReadFile(s.CloudPath(name))
	if !errors.Is(err, fs.ErrNotExist) {
		s.check(err)
	}
	return string(content)
}

// WriteCloud makes or changes an object by hand.
func (s *Sandbox) WriteCloud(name, content string) { s.writeFile(s.CloudPath(name), content) }

// RemoveCloud deletes an object by hand.
func (s *Sandbox) RemoveCloud(name string) { s.check(os.Remove(s.CloudPath(name))) }

// Gate holds an apply at a known point, so that a test needs no sleep:
//
//	gate := s.Gate("slow")
//	... Provisioned("slow", gate.Command) ...
//	pipeline.Start().Await(gate.Reached).Signal(syscall.SIGTERM).Wait()
type Gate struct {
	Command string // waits until the gate is open

	s    *Sandbox
	name string
}

// Gate makes a closed gate.
func (s *Sandbox) Gate(name string) Gate {
	s.WriteCloud(name+".closed", "closed")
	command := fmt.Sprintf("echo yes > '%s.reached'; while [ -e '%[1]s.closed' ]; do sleep 0.1; done", s.CloudPath(name))
	return Gate{Command: command, s: s, name: name}
}

// Reached reports whether the command has begun.
func (g Gate) Reached() bool { return g.s.ReadCloud(g.name+".reached") != "" }

// Open lets the command end, now and from now on.
func (g Gate) Open() { g.s.RemoveCloud(g.name + ".closed") }
