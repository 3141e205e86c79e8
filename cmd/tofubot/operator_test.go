package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
	"mvdan.cc/sh/v3/shell"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// operator follows written instructions at a terminal, word for word.
type operator struct {
	dir        string // a clone
	passphrase string // typed when age asks
	variables  map[string]string
}

// fencedWith returns the lines of the one code block that holds a text.
func fencedWith(t *testing.T, markdown, text string) []string {
	t.Helper()
	var found []string
	for _, block := range regexp.MustCompile("(?ms)^ *```\\w*\n(.*?)\n *```$").FindAllStringSubmatch(markdown, -1) {
		if strings.Contains(block[1], text) {
			found = append(found, block[1])
		}
	}
	return strings.Split(only(t, found), "\n")
}

// follow runs age and tofubot themselves. For "aws s3" it moves or deletes the object directly.
func (o operator) follow(t *testing.T, s *sandbox.Sandbox, lines []string) {
	t.Helper()
	home := t.TempDir()
	for _, line := range lines {
		words, err := shell.Fields(line, func(name string) string { return cmp.Or(map[string]string{"HOME": home}[name], o.variables[name]) })
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		var options []sandbox.Option
		if name, value, assigns := strings.Cut(words[0], "="); assigns {
			options, words = append(options, sandbox.Var(name, value)), words[1:]
		}
		switch words[0] {
		case "tofubot":
			s.Terminal(o.dir, append(options, sandbox.Args(words[1:]...))...).Want(0)
		case "age":
			err = o.runAge(words[1:])
		case "aws":
			err = actAsAWS(s, words[1:])
		case "rm":
			err = os.Remove(words[1])
		default:
			t.Fatalf("the operator does not know the command %s", line)
		}
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
	}
	left, _ := filepath.Glob(filepath.Join(home, "*"))
	wantList(t, "states left in the home folder", left)
}

// runAge gives age a terminal, the only place where it takes a passphrase from.
func (o operator) runAge(args []string) error {
	path, err := exec.Command("go", "tool", "-n", "age").Output()
	if err != nil {
		return fmt.Errorf("build age: %w", err)
	}
	cmd := exec.Command(strings.TrimSpace(string(path)), args...)
	cmd.Dir = o.dir
	terminal, err := pty.Start(cmd)
	if err != nil {
		return err
	}
	defer terminal.Close()
	screen := bufio.NewReader(terminal)
	prompt, _ := screen.ReadString(':')
	_, _ = fmt.Fprintln(terminal, o.passphrase) // it may have ended already
	rest, _ := screen.ReadString(0)
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%w: %s%s", err, prompt, rest)
	}
	return nil
}

func actAsAWS(s *sandbox.Sandbox, args []string) error {
	bucket := "s3://" + s.S3.Bucket + "/"
	if last := len(args) - 2; args[last] == "--endpoint-url" && args[last+1] == s.S3.URL {
		args = args[:last]
	}
	key, fromBucket := strings.CutPrefix(args[2], bucket)
	switch command := fmt.Sprint(args[:2], len(args)); {
	case command == "[s3 rm] 3" && fromBucket:
		s.S3.Delete(key)
		return nil
	case command == "[s3 cp] 4" && fromBucket:
		return os.WriteFile(args[3], s.S3.Get(key), 0o600)
	case command == "[s3 cp] 4" && strings.HasPrefix(args[3], bucket):
		data, err := os.ReadFile(args[2])
		s.S3.Put(strings.TrimPrefix(args[3], bucket), data)
		return err
	}
	return errors.New("the operator does not know this use of aws")
}
