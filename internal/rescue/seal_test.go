package rescue

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
)

func TestSealOpensWithAge(t *testing.T) {
	t.Parallel()
	data := []byte(`{"password":"correct horse"}`)
	folder, file := Folder(t.TempDir()), "rescue/net.age"
	if _, err := folder.Seal(data, "", file); err == nil || !strings.Contains(err.Error(), "TOFUBOT_RESCUE_PASSPHRASE") {
		t.Errorf("with no passphrase: %v", err)
	}
	sealed, err := folder.Seal(data, "phrase secrète", file)
	if saved, _ := os.ReadFile(filepath.Join(string(folder), file)); !bytes.Equal(saved, sealed) || bytes.Contains(sealed, []byte("correct horse")) {
		t.Fatalf("sealed as %q, %v", sealed, err)
	}
	identity, err := age.NewScryptIdentity("phrase secrète")
	if err != nil {
		t.Fatal(err)
	}
	opened, err := age.Decrypt(bytes.NewReader(sealed), identity)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(opened); !bytes.Equal(got, data) {
		t.Errorf("opened %q, %v", got, err)
	}
}
