package gitlabtest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
)

// postCommit takes the actions create and update (K1, K2), and starts pipelines as a push does (K5).
func (s *Server) postCommit(r *request) (any, error) {
	if err := r.missing("branch", "commit_message", "actions"); err != nil {
		return nil, err
	}
	branch, force := r.text("branch"), r.flag("force", false)
	before := s.tip(branch)
	if !s.mayPush(r.user, branch, force) {
		return nil, errForbidden
	} else if before != "" && r.has("start_sha") && !force {
		return nil, invalid("message", "A branch called '"+branch+"' already exists")
	}
	parent := s.git.Resolve(cmp.Or(r.text("start_sha"), before))
	if parent == "" {
		return nil, invalid("message", "You can only create or edit files when you are on a branch")
	}
	tree, err := bare(s.Repo).editedTree(parent, r.params["actions"])
	if err != nil {
		return nil, err
	}
	commit, err := s.git.CommitTree(r.user, s.now(), tree, r.text("commit_message"), parent)
	if err == nil {
		err = s.git.SetRef("refs/heads/"+branch, commit)
	}
	if err == nil {
		s.afterPush(r.user, branch, cmp.Or(before, "0000000000000000000000000000000000000000"))
	}
	return object{"id": commit}, err
}

func (b bare) editedTree(parent string, raw any) (string, error) {
	var actions []struct {
		Action, Content, Encoding string
		Path                      string `json:"file_path"`
	}
	data, _ := json.Marshal(raw) // it was read from JSON
	dir, err := os.MkdirTemp("", "gitlabtest-commit-")
	if err = cmp.Or(err, json.Unmarshal(data, &actions)); err != nil {
		return "", err
	}
	defer func() { _, _ = b.run("worktree", "remove", "--force", dir) }()
	if _, err := b.run("worktree", "add", "--quiet", "--detach", dir, parent); err != nil {
		return "", err
	}
	for _, a := range actions {
		file, content := filepath.Join(dir, a.Path), []byte(a.Content)
		if _, absent := os.Stat(file); (absent == nil) != (a.Action == "update") {
			return "", invalid("message", "A file with this name already exists, or doesn't exist")
		} else if a.Encoding == "base64" {
			content, err = base64.StdEncoding.DecodeString(a.Content)
		}
		if err = cmp.Or(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, content, 0o600)); err != nil {
			return "", err
		}
	}
	if _, err := bare(dir).run("add", "--all", "--force"); err != nil {
		return "", err
	}
	return bare(dir).run("write-tree")
}
