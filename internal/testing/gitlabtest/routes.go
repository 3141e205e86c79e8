package gitlabtest

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
)

type route struct {
	pattern   string // P is the project
	role      int
	jobTokens bool // C2
	handle    func(*request) (any, error)
}

// ownToken is the role of a route that checks a token by itself.
const ownToken = -1

func (s *Server) routes() http.Handler {
	routes := []route{
		{"GET /user", Outsider, false, s.getSelf},
		{"GET /users", Outsider, false, s.listUsers},
		{"GET /personal_access_tokens/self", Outsider, false, s.getOwnToken},
		{"GET /metadata", Outsider, false, s.getMetadata},
		{"GET /job", Outsider, true, s.getOwnJob},

		{"GET /groups/{group}", Outsider, false, s.getGroup},
		{"POST /projects", Outsider, false, s.postProject},
		{"DELETE P", Owner, false, s.deleteProject},
		{"POST P/access_tokens", Maintainer, false, s.postAccessToken},
		{"GET P", Guest, false, s.getProject},
		{"PUT P", Maintainer, false, s.updateProject},
		{"GET P/members/all/{user}", Guest, false, s.getMember},
		{"GET P/repository/branches/{branch}", Reporter, false, s.getBranch},
		{"GET P/repository/commits/{sha}/merge_requests", Reporter, true, s.listMergeRequestsOfCommit},
		{"POST P/repository/commits", Developer, false, s.postCommit},
		{"GET P/repository/files/{file}/raw", Reporter, true, s.getRawFile},
		{"GET P/protected_branches", Maintainer, false, s.listProtections},
		{"POST P/protected_branches", Maintainer, false, s.postProtection},
		{"DELETE P/protected_branches/{name}", Maintainer, false, s.deleteProtection},
		{"GET P/protected_tags", Maintainer, false, s.listProtectedTags},
		{"POST P/protected_tags", Maintainer, false, s.postProtectedTag},
		{"GET P/packages/generic/{package}/{version}/{file}", Reporter, true, s.getPackageFile},
		{"GET P/packages", Reporter, true, s.listPackages},
		{"GET P/packages/{id}/package_files", Reporter, true, s.listPackageFiles},
		{"PUT P/packages/generic/{package}/{version}/{file}", Developer, true, s.putPackageFile},

		{"GET P/merge_requests", Reporter, true, s.listMergeRequests},
		{"GET P/merge_requests/{iid}", Reporter, true, s.getMergeRequest},
		{"GET P/merge_requests/{iid}/versions", Reporter, false, s.listVersions},
		{"GET P/merge_requests/{iid}/approvals", Reporter, false, s.getApprovals},
		{"GET P/merge_requests/{iid}/commits", Reporter, false, s.listCommits},
		{"POST P/merge_requests", Developer, false, s.postMergeRequest},
		{"POST P/merge_requests/{iid}/approve", Developer, false, s.postApproval},
		{"POST P/merge_requests/{iid}/pipelines", Reporter, false, s.postMergeRequestPipeline},
		{"PUT P/merge_requests/{iid}/discussions/{discussion}", Developer, false, s.putDiscussion},
		{"PUT P/merge_requests/{iid}/merge", Reporter, false, s.putMerge},
		{"POST P/merge_trains/merge_requests/{iid}", Developer, false, s.postTrainCar},

		{"GET P/issues", Guest, true, s.listIssues},
		{"POST P/issues", Guest, false, s.postIssue},
		{"GET P/issues/{iid}", Guest, true, s.getIssue},
		{"PUT P/issues/{iid}", Guest, false, s.putIssue},

		{"GET P/jobs/{job}", Reporter, false, s.getJob},
		{"GET P/pipelines", Reporter, false, s.listPipelines},
		{"GET P/pipelines/{id}", Reporter, false, s.getPipeline},
		{"GET P/pipelines/{id}/jobs", Reporter, false, s.listJobs},
		{"POST P/ci/lint", Developer, false, s.postLint},
		{"GET P/protected_environments/{name}", Maintainer, false, s.getProtectedEnvironment},
		{"GET P/deployments", Reporter, true, s.listDeployments},
		{"GET P/deployments/{id}", Reporter, true, s.getDeployment},
		{"POST P/ref/{ref}/trigger/pipeline", ownToken, false, s.postTriggerPipeline},

		{"GET P/triggers", Maintainer, false, s.listTriggers},
		{"POST P/triggers", Maintainer, false, s.postTrigger},
		{"DELETE P/triggers/{id}", Maintainer, false, s.deleteTrigger},
		{"GET P/hooks", Maintainer, false, s.listHooks},
		{"POST P/hooks", Maintainer, false, s.postHook},
		{"DELETE P/hooks/{id}", Maintainer, false, s.deleteHook},
		{"GET P/pipeline_schedules", Reporter, false, s.listSchedules},
		{"POST P/pipeline_schedules", Developer, false, s.postSchedule},
		{"PUT P/pipeline_schedules/{id}", Developer, false, s.putSchedule},
		{"POST P/pipeline_schedules/{id}/take_ownership", Maintainer, false, s.takeSchedule},
		{"POST P/pipeline_schedules/{id}/play", Developer, false, s.playSchedule},
		{"GET P/variables", Maintainer, false, s.listVariables},
		{"POST P/variables", Maintainer, false, s.postVariable},
		{"PUT P/variables/{key}", Maintainer, false, s.putVariable},
	}
	routes = append(routes, s.stateRoutes()...)
	for thread, role := range map[string]int{"P/merge_requests/{iid}": Reporter, "P/issues/{iid}": Guest} {
		routes = append(routes, []route{
			{"GET " + thread + "/notes", role, true, s.listNotes},
			{"POST " + thread + "/notes", role, false, s.postNote},
			{"GET " + thread + "/notes/{note}", role, true, s.getNote},
			{"PUT " + thread + "/notes/{note}", role, false, s.putNote},
			{"GET " + thread + "/notes/{note}/award_emoji", role, false, s.listReactions},
			{"POST " + thread + "/notes/{note}/award_emoji", role, false, s.postReaction},
			{"GET " + thread + "/discussions", role, false, s.listDiscussions},
			{"POST " + thread + "/discussions/{discussion}/notes", role, false, s.postNote},
		}...)
	}

	mux := http.NewServeMux() // it routes on the escaped path (G8)
	for _, route := range routes {
		method, path, _ := strings.Cut(route.pattern, " ")
		mux.Handle(method+" /api/v4"+strings.Replace(path, "P", "/projects/{project}", 1), s.serve(route))
	}
	s.serveModules(mux)
	mux.HandleFunc("/"+s.Project+".git/", s.serveGit)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		respond(w, http.StatusNotFound, object{"error": "404 Not Found"}, nil)
	})
	return mux
}

func (s *Server) serve(route route) http.HandlerFunc {
	usual := map[string]int{http.MethodPost: http.StatusCreated, http.MethodDelete: http.StatusNoContent}
	return func(w http.ResponseWriter, raw *http.Request) {
		defer s.lock()()
		r := &request{Request: raw, base: s.URL, header: w.Header(), status: cmp.Or(usual[raw.Method], http.StatusOK)}
		var body any
		err := s.admit(r, route)
		if err == nil {
			body, err = route.handle(r)
		}
		respond(w, r.status, body, err)
	}
}

func (s *Server) admit(r *request, route route) error {
	if asBasicAuth(r); route.role != ownToken {
		if err := cmp.Or(s.authenticate(r, route.jobTokens), s.throttle(r.user, "calls", 2000)); err != nil {
			return err
		}
	}
	if project := r.PathValue("project"); project != "" && !s.isProject(project) {
		return notFound("Project")
	}
	if route.role > Outsider {
		if err := s.require(r.user, route.role); err != nil {
			return err
		}
	}
	if r.Method == http.MethodPost && strings.HasSuffix(r.Pattern, "{state}") { // its body is the state
		return nil
	}
	return r.parse()
}

func (s *Server) isProject(idOrPath string) bool {
	return !s.options.Absent && (idOrPath == strconv.Itoa(ProjectID) || strings.EqualFold(idOrPath, s.Project))
}
