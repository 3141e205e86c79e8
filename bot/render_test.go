package bot_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"gitlab.com/tofubot/tofubot/bot"
)

const rebuildPlan = `{"format_version": "1.2", "resource_changes": [{
	"address": "openstack_compute_instance_v2.web", "mode": "managed", "type": "openstack_compute_instance_v2", "name": "web",
	"provider_name": "registry.opentofu.org/terraform-provider-openstack/openstack",
	"change": {"actions": ["update"], "before": {"image_id": "one"},
		"after": {"image_id": "two", "name": "café", "door_code": "open-sesame", "note": "from-the-job"}}}]}
`

func renderInput(t *testing.T, dir, input string) (string, error) {
	t.Helper()
	var out strings.Builder
	err := bot.Render(t.Context(), bot.RenderOptions{File: "-", Stdin: strings.NewReader(input), Stdout: &out, Dir: dir})
	return out.String(), err
}

func TestRenderMasksAsTheProjectSaysAndShowsHarm(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("OS_PASSWORD", "from-the-job")
	if err := os.WriteFile(filepath.Join(dir, ".tofubot.yml"), []byte("masking:\n  names: [door_*]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := renderInput(t, dir, rebuildPlan)
	for _, want := range []string{"1 update destroys data", "door_code = (secret)", "note = (secret)", "café"} {
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("no %q in %s, %v", want, got, err)
		}
	}
}

func TestRenderReadsWhatPowerShellSaves(t *testing.T) {
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(rebuildPlan, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	want, _ := renderInput(t, t.TempDir(), rebuildPlan)
	if got, err := renderInput(t, t.TempDir(), saved); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestRenderFailsOnAnErroredPlanAndOnOtherInput(t *testing.T) {
	if got, err := renderInput(t, t.TempDir(), `{"format_version": "1.2", "errored": true}`); err == nil || !strings.Contains(got, "Plan failed") {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := renderInput(t, t.TempDir(), ""); got != "" || err == nil || !strings.HasPrefix(err.Error(), "standard input: the input is empty") {
		t.Errorf("got %q, %v", got, err)
	}
}
