package tofu

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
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

func TestOnlyTheDocumentIsKeptHoweverItArrives(t *testing.T) {
	const document = `{"format_version":"1.2","x":"{\"format_version\""}` + "\n"
	for printed, want := range map[string]string{
		"loading\n{\"a\":1}\n" + document + "bye\n" + document: document, document[:len(document)-1]: document[:len(document)-1], "{\n \"x\": 1\n}": "{\n \"x\": 1\n}",
	} {
		for size := 1; size < 40; size++ {
			var got strings.Builder
			line := &documentLine{to: &got}
			for piece := range slices.Chunk([]byte(printed), size) {
				_, _ = line.Write(piece)
			}
			if err := line.close(); err != nil || got.String() != want {
				t.Fatalf("in pieces of %d: got %q, %v", size, got.String(), err)
			}
		}
	}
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
