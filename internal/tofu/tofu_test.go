package tofu

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestFind(t *testing.T) {
	t.Setenv("TOFUBOT_TOKEN", "the-token")
	for script, want := range map[string]string{
		`echo "Loading"; echo "OpenTofu v1.10.0-rc1"`: "OpenTofu 1.10.0",
		`echo "Terraform v1.5.7$TOFUBOT_TOKEN"`:       "Terraform 1.5.7",
		`echo "Terraform v0.14.0"`:                    "is Terraform 0.14.0, and tofubot needs OpenTofu 1.6 or Terraform 1.5",
		`echo "Terraform v1.4.7"`:                     "needs OpenTofu 1.6 or Terraform 1.5",
		`echo "OpenTofu v1.6.0"`:                      "OpenTofu 1.6.0",
		`echo "password hunter2"`:                     "names neither OpenTofu nor Terraform",
		`echo "password hunter2" >&2; exit 3`:         "exit status 3",
	} {
		path := filepath.Join(t.TempDir(), "tool")
		if err := os.WriteFile(path, []byte("#!/bin/sh\n[ -n \"$TOFUBOT_TOKEN\" ] && exit 9\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
		tool, err := Find(t.Context(), path)
		var got string
		if err != nil {
			got = err.Error()
		} else if again, _ := Find(t.Context(), path); again == tool {
			got = tool.String()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
	t.Setenv("PATH", t.TempDir())
	for binary, want := range map[string]string{"": "install OpenTofu", "tofuu": `TOFUBOT_BINARY is "tofuu"`} {
		if _, err := Find(t.Context(), binary); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", binary, err, want)
		}
	}
}

func TestCacheKeepsInitsFromRunningProviders(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		c, err := newCache(dir)
		if err != nil {
			t.Fatal(err)
		}
		began := time.Now()
		_, filled := c.fill()
		time.AfterFunc(3*time.Second, filled)
		done := c.use()
		if waited := time.Since(began); waited != 3*time.Second {
			t.Errorf("a provider started after %s, with an init at work", waited)
		}
		if got, _ := c.fill(); got != "" {
			t.Error("an init got the cache while a provider ran")
		}
		done()
		if got, _ := c.fill(); got != dir {
			t.Errorf("an init got %q from an idle cache", got)
		}
	})
}

func TestAStateOnStderrIsCut(t *testing.T) {
	got := withoutState("Error: no upload\n{\n  \"version\": 4,\n  \"terraform_version\": \"1.5.7\",\n  \"outputs\": {\"a\": \"hunter2\"}}")
	if !strings.HasPrefix(got, "Error: no upload") || strings.Contains(got, "hunter2") {
		t.Errorf("got %q", got)
	}
}

func TestAProvisionerCannotSpeakForTheTool(t *testing.T) {
	out := newStream(func(*message) {})
	for _, c := range []struct {
		line string
		want bool
	}{
		{`{"@level":"info","@message":"a.b: (local-exec): Interrupt received.","hook":{"resource":{"addr":"a.b"}},"type":"provision_progress"}`, false},
		{`Interrupt received.`, false},
		{`{"@level":"info","@message":"\nInterrupt received.\nPlease wait","type":"log"}`, true},
		{`{"@level":"info","@message":"\nInterrupt received.\nPlease wait","type":"log"}`, true},
	} {
		if _, err := out.Write([]byte(c.line + "\n")); err != nil || out.interrupted != c.want {
			t.Errorf("%s: interrupted = %t, %v", c.line, out.interrupted, err)
		}
	}
}
