package tofu

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack/hcl"
)

// withoutFallback replaces the state's fallback with one that opens nothing. The tool has no way to remove it.
const withoutFallback = `key_provider "pbkdf2" "tofubot_none" {
  passphrase = "no state is encrypted with this"
  iterations = 200000
}
method "aes_gcm" "tofubot_none" { keys = key_provider.pbkdf2.tofubot_none }
state {
  method = %s
  fallback { method = method.aes_gcm.tofubot_none }
}`

// NeedsFallback reports whether only the encryption's fallback can read the state. An apply then writes
// the state again, which no plan shows.
func (s *Session) NeedsFallback(ctx context.Context) (bool, []report.Diagnostic) {
	if tool := s.tool; s.stack.MigratesTo == "" || !tool.OpenTofu || !tool.atLeast("1.9") {
		return false, nil
	}
	// Nothing beats the variable, so the user's own value moves to an override file.
	if variable := s.Getenv("TF_ENCRYPTION"); variable != "" {
		extension, code := hcl.EncryptionFile(variable)
		name := "~tofubot_encryption_override" + extension
		if err := os.WriteFile(s.file(name), code, 0o600); err != nil {
			return false, failure(err)
		}
		s.links[name] = s.file(name)
		defer delete(s.links, name)
	}
	s.ours["TF_ENCRYPTION"] = fmt.Sprintf(withoutFallback, s.stack.MigratesTo)
	defer delete(s.ours, "TF_ENCRYPTION")

	out := newStream(nil)
	err := s.show(ctx, io.Discard, out)
	said := strings.Join(strings.Fields(out.stderr.String()), " ")
	if err != nil && (strings.Contains(said, "decryption failed") || strings.Contains(said, "unencrypted payload")) {
		return true, nil
	}
	return false, s.diagnostics("show", out, err)
}
