package gitlabtest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/testing/cifile"
)

// OtherProject is a project on the same server whose files a CI file may include, at any ref.
type OtherProject struct {
	Files map[string]string
	// Readers are its members, if it is private. A project's bot can be none (L2).
	Private bool
	Readers []User
}

// AddProject adds another project, or replaces it.
func (s *Server) AddProject(path string, p OtherProject) {
	defer s.lock()()
	s.others[path] = p
}

// CreatePipeline is AddPipeline for one that has the jobs of its CI file.
func (s *Server) CreatePipeline(p Pipeline) (Pipeline, error) {
	defer s.lock()()
	created, err := s.createPipeline(p)
	if err != nil {
		return Pipeline{}, err
	}
	return *created, nil
}

// PipelineFor describes a merge request's pipeline, for AddPipeline or CreatePipeline.
func (s *Server) PipelineFor(by User, iid int64) Pipeline { return s.MergeRequest(iid).pipeline(by) }

func (m MergeRequest) pipeline(by User) Pipeline {
	ref := fmt.Sprintf("refs/merge-requests/%d/head", m.IID)
	return Pipeline{Source: "merge_request_event", Ref: ref, SHA: m.Head, User: by, Predefined: map[string]string{
		"CI_COMMIT_REF_NAME":                  m.Source,
		"CI_MERGE_REQUEST_EVENT_TYPE":         "detached",
		"CI_MERGE_REQUEST_IID":                fmt.Sprint(m.IID),
		"CI_MERGE_REQUEST_ID":                 fmt.Sprint(m.ID),
		"CI_MERGE_REQUEST_PROJECT_ID":         fmt.Sprint(ProjectID),
		"CI_MERGE_REQUEST_SOURCE_PROJECT_ID":  fmt.Sprint(m.SourceProjectID()),
		"CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": m.Source,
		"CI_MERGE_REQUEST_SOURCE_BRANCH_SHA":  "",
		"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": m.Target,
		"CI_MERGE_REQUEST_TARGET_BRANCH_SHA":  "",
		"CI_MERGE_REQUEST_REF_PATH":           ref,
		"CI_MERGE_REQUEST_DIFF_BASE_SHA":      m.Base,
		"CI_MERGE_REQUEST_DIFF_ID":            fmt.Sprint(m.UpdatedAt.UnixMilli()),
		"CI_MERGE_REQUEST_DRAFT":              fmt.Sprint(m.Draft),
		"CI_MERGE_REQUEST_TITLE":              m.Title,
		"CI_MERGE_REQUEST_LABELS":             "",
	}}
}

// pushPipeline makes none where the branch has no CI file.
func (s *Server) pushPipeline(by User, branch, before string) {
	if _, found := s.ciFile(s.tip(branch)); found {
		_, _ = s.createPipeline(Pipeline{Source: "push", Ref: branch, User: by, Predefined: map[string]string{"CI_COMMIT_BEFORE_SHA": cmp.Or(before, noCommit)}})
	}
}

const noCommit = "0000000000000000000000000000000000000000"

// createPipeline saves one whose CI file is wrong as failed, and refuses one with no jobs (A1). Tests of
// tofubot's commands need no CI file: without one, any pipeline is made.
func (s *Server) createPipeline(p Pipeline) (*Pipeline, error) {
	p.SHA = cmp.Or(p.SHA, s.tip(p.Ref))
	content, found := s.ciFile(p.SHA)
	if !found && p.Source == "merge_request_event" {
		for _, name := range s.options.PlanJobs {
			p.Jobs = append(p.Jobs, cifile.Job{Name: name})
		}
	} else if found {
		config, err := s.load(content, p)
		if err == nil {
			p.Jobs, err = config.Jobs()
		}
		if errors.Is(err, cifile.ErrEmpty) {
			return nil, invalid("base", err.Error())
		} else if err != nil {
			p.Error = err.Error()
		}
	}
	return s.addPipeline(p), nil
}

// ciFile is read at the pipeline's commit. One in another project serves every ref (O4).
func (s *Server) ciFile(commit string) (content []byte, found bool) {
	if file, project, elsewhere := strings.Cut(s.options.CIFile, "@"); elsewhere {
		project, _, _ = strings.Cut(project, ":")
		return fmt.Appendf(nil, "include: {project: %q, file: %q}", project, file), true
	}
	content, err := s.git.Show(commit, cmp.Or(s.options.CIFile, ".gitlab-ci.yml"))
	return content, err == nil
}

func (s *Server) load(content []byte, p Pipeline) (*cifile.Config, error) {
	variables := map[string]string{
		"CI_PIPELINE_SOURCE": p.Source, "CI_DEFAULT_BRANCH": s.options.DefaultBranch, "CI_PROJECT_PATH": s.Project, "CI_SERVER_FQDN": "gitlab",
		"CI_COMMIT_REF_PROTECTED": fmt.Sprint(len(s.rules(p.Ref)) > 0),
	}
	if p.Source != "merge_request_event" {
		variables["CI_COMMIT_BRANCH"], variables["CI_COMMIT_REF_NAME"] = p.Ref, p.Ref
	}
	if slices.ContainsFunc(s.mergeRequests, func(m *mergeRequest) bool { return m.State == "opened" && m.Source == p.Ref }) {
		variables["CI_OPEN_MERGE_REQUESTS"] = s.Project + "!1"
	}
	if p.Payload != nil { // A2.8
		variables["TRIGGER_PAYLOAD"] = string(p.Payload)
	}
	maps.Copy(variables, p.Predefined)
	read := func(at cifile.Place, path string) ([]byte, error) { return s.include(p.User, at, path) }
	return cifile.Loader{Variables: variables, Read: read}.Load(content, cifile.Place{Project: s.Project, Ref: p.SHA})
}

// include reads a file as the pipeline's user (L2, N1).
func (s *Server) include(reader User, at cifile.Place, path string) ([]byte, error) {
	if at.Project == s.Project {
		content, err := s.git.Show(cmp.Or(at.Ref, s.tip(s.options.DefaultBranch)), path) // O1
		if err != nil {
			return nil, fmt.Errorf("project `%s` file `%s` does not exist", at.Project, path)
		}
		return content, nil
	}
	other, exists := s.others[at.Project]
	if !exists || other.Private && !slices.Contains(other.Readers, reader) || other.Files[path] == "" {
		return nil, fmt.Errorf("project `%s` not found or access denied", at.Project)
	}
	return []byte(other.Files[path]), nil
}

// postLint resolves includes as the caller. A dry run acts as a push to the ref would.
func (s *Server) postLint(r *request) (any, error) {
	p := Pipeline{Source: "push", Ref: s.options.DefaultBranch, User: r.user}
	if r.flag("dry_run", false) {
		p.Ref = cmp.Or(r.text("ref"), p.Ref)
	}
	r.status, p.SHA = http.StatusOK, s.tip(p.Ref)
	if p.SHA == "" {
		return object{"valid": false, "errors": []string{"Reference not found"}}, nil
	}
	config, err := s.load([]byte(r.text("content")), p)
	if err != nil {
		return object{"valid": false, "errors": []string{err.Error()}}, nil
	}
	merged, _ := yaml.Marshal(config.Merged) // it holds only what YAML gave
	if _, err := config.Jobs(); err != nil && r.flag("dry_run", false) {
		return object{"valid": false, "errors": []string{err.Error()}, "merged_yaml": string(merged)}, nil
	}
	return object{"valid": true, "errors": []string{}, "merged_yaml": string(merged)}, nil
}
