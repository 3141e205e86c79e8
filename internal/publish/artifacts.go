package publish

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/render"
)

const (
	outputFolder = ".tofubot"
	planFile     = outputFolder + "/plan.md"
	// shownFile is planFile again, since GitLab offers a .md artifact only for download.
	shownFile  = outputFolder + "/plan.txt"
	widgetFile = outputFolder + "/report.json"
)

// Artifacts are the files that a job leaves for people and for later jobs.
type Artifacts interface {
	Write(name string, data []byte) error
	Read(glob string) ([][]byte, error)
}

// Folder is the root of a clone, as Artifacts.
type Folder string

// Write stays inside the folder: it may hold a merge request's symlinks.
func (f Folder) Write(name string, data []byte) error {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	return root.WriteFile(name, data, 0o644)
}

func (f Folder) Read(glob string) (files [][]byte, err error) {
	names, err := fs.Glob(os.DirFS(string(f)), glob)
	for _, name := range names {
		data, readErr := os.ReadFile(filepath.Join(string(f), name))
		files, err = append(files, data), errors.Join(err, readErr)
	}
	return files, err
}

// writePage writes all that a comment may have had to shorten.
func (p *Publisher) writePage(page string) error {
	return errors.Join(p.Artifacts.Write(planFile, []byte(page)), p.Artifacts.Write(shownFile, []byte(page)))
}

// writeReports writes the whole plan, and the counts for GitLab's Terraform widget.
func (p *Publisher) writeReports(plan render.Plan) error {
	n := report.Count(plan.Stacks...)
	counts, err := json.Marshal(map[string]int{"create": n.Create + n.Replace, "update": n.Update, "delete": n.Delete + n.Replace})
	return errors.Join(err, p.writePage(render.PlanFile(plan)), p.Artifacts.Write(widgetFile, counts))
}
