package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestToolFindsEveryProviderInTheMirror(t *testing.T) {
	t.Setenv("AWS_PROFILE", "ambient")
	dir := t.TempDir()
	environ, err := Environ(dir)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(strings.Join(environ, "\n"), "AWS_PROFILE") {
		t.Errorf("the caller's variables got through: %q", environ)
	}
	const code = "provider \"random\" {}\nprovider \"local\" {}\nprovider \"null\" {}\nprovider \"external\" {}\n"
	if err := os.WriteFile(filepath.Join(dir, "main.tf"), []byte(code), 0o600); err != nil {
		t.Fatal(err)
	}
	tool, err := Tool()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(tool, "init", "-no-color")
	cmd.Dir, cmd.Env = dir, environ
	out, err := cmd.CombinedOutput()
	if installed := strings.Count(string(out), "- Installed hashicorp/"); err != nil || installed != 4 {
		t.Fatalf("installed %d providers, want 4 (%v):\n%s", installed, err, out)
	}
}
