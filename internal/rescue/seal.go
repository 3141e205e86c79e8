// Package rescue encrypts a state that could not be uploaded.
package rescue

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"filippo.io/age"
)

// Folder is the root of a clone, as an apply.Vault.
type Folder string

// Remove deletes a sealed state. At worst it stays, encrypted.
func (f Folder) Remove(file string) { _ = os.Remove(filepath.Join(string(f), file)) }

// Seal writes data to file, encrypted so that `age --decrypt` opens it with the passphrase. It
// returns the encrypted bytes even if the file cannot be written, so that they can go to the log.
func (f Folder) Seal(data []byte, passphrase, file string) ([]byte, error) {
	file = filepath.Join(string(f), file)
	recipient, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return nil, fmt.Errorf("encrypt the state: %w; set TOFUBOT_RESCUE_PASSPHRASE", err)
	}
	encrypted, err := age.EncryptReader(bytes.NewReader(data), recipient)
	if err != nil {
		return nil, fmt.Errorf("encrypt the state: %w", err)
	}
	sealed, err := io.ReadAll(encrypted)
	if err != nil {
		return nil, fmt.Errorf("encrypt the state: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return sealed, err
	}
	// Readable by all: the runner may upload artifacts as another user.
	return sealed, os.WriteFile(file, sealed, 0o644)
}
