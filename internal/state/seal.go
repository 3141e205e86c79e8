package state

import (
	"bytes"
	"fmt"
	"io"

	"filippo.io/age"
)

// Seal encrypts data so that `age --decrypt` opens it with the passphrase.
func Seal(data []byte, passphrase string) ([]byte, error) {
	recipient, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return nil, fmt.Errorf("encrypt the state: %w; set TOFUBOT_RESCUE_PASSPHRASE", err)
	}
	encrypted, err := age.EncryptReader(bytes.NewReader(data), recipient)
	if err != nil {
		return nil, fmt.Errorf("encrypt the state: %w", err)
	}
	return io.ReadAll(encrypted)
}
