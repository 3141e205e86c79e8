package doctor

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestAMacTakesTheLinuxBinaryFromBesideItself(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this test's own binary stands in for a Linux one")
	}
	dir := t.TempDir()
	self, err := os.Executable()
	program, link, beside := filepath.Join(dir, "tofubot"), filepath.Join(t.TempDir(), "tofubot"), filepath.Join(dir, "tofubot-linux-"+runtime.GOARCH)
	content, readErr := os.ReadFile(self)
	if err != nil || readErr != nil || os.WriteFile(program, content, 0o600) != nil || os.Symlink(program, link) != nil {
		t.Fatal("cannot copy the test's binary")
	}
	if _, err := linuxBinaries(link, "darwin", "arm64"); err == nil || !strings.Contains(err.Error(), "GOOS=linux GOARCH=amd64 go build -o") {
		t.Errorf("with none beside it: %v", err)
	}
	_ = os.WriteFile(beside, []byte("something else"), 0o600)
	if _, err := linuxBinaries(link, "darwin", "arm64"); err == nil || !strings.Contains(err.Error(), "is not this version") {
		t.Errorf("with another program beside it: %v", err)
	}
	_ = os.WriteFile(beside, content, 0o600)
	if found, err := linuxBinaries(link, "darwin", "arm64"); err != nil || len(found) != 1 || found[0].Path != beside || found[0].Arch != runtime.GOARCH {
		t.Errorf("got %+v, %v", found, err)
	}
}
