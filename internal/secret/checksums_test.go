package secret_test

import (
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

func TestChecksumsAreFoundByTheirForm(t *testing.T) {
	md5, sha256, sha512 := strings.Repeat("0f", 16), strings.Repeat("aB/", 14)+"c=", strings.Repeat("Z+", 43)+"=="
	for text, want := range map[string][]string{
		md5:                                      {md5},
		"/files/" + md5 + md5 + ".zip, " + md5:   {md5 + md5, md5},
		"x" + md5 + " " + md5 + "0 " + md5 + "_": nil,
		"image@sha256:" + md5 + md5:              nil,
		"h1:" + sha256 + " and " + sha512:        {sha256, sha512},
		sha256 + "=":                             {sha256},
		strings.Repeat("a = b, ", 20):            nil,
	} {
		if got := secret.Checksums(text); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
