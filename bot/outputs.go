package bot

import (
	"encoding/json"
	"errors"
	"os"
	"path"

	"gitlab.com/tofubot/tofubot/internal/report"
)

const (
	outputFolder = ".tofubot"
	planFile     = outputFolder + "/plan.md"
	widgetFile   = outputFolder + "/report.json"
)

// writeOutput writes an artifact. The checkout may hold a merge request's symlinks, which must not lead elsewhere.
func (j *job) writeOutput(name string, data []byte) error {
	root, err := os.OpenRoot(j.repo.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	return root.WriteFile(name, data, 0o644)
}

// writeReports writes the whole plan, and the counts for GitLab's Terraform widget.
func (j *job) writeReports(whole string, stacks []report.Stack) error {
	n := report.Count(stacks...)
	counts, err := json.Marshal(map[string]int{"create": n.Create + n.Replace, "update": n.Update, "delete": n.Delete + n.Replace})
	return errors.Join(err, j.writeOutput(planFile, []byte(whole)), j.writeOutput(widgetFile, counts))
}
