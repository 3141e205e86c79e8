package gitlabtest

import "slices"

func (s *Server) mergeRequestJSON(m *mergeRequest) object {
	shown := object{
		"id": m.ID, "iid": m.IID, "project_id": ProjectID, "title": m.Title, "description": m.Description, "state": m.State,
		"author": s.userJSON(m.Author), "draft": m.Draft, "web_url": m.URL, "labels": []string{},
		"source_branch": m.Source, "target_branch": m.Target, "source_project_id": m.SourceProjectID(), "target_project_id": ProjectID,
		"sha": m.Head, "merge_commit_sha": orNull(m.MergeCommit), "squash_commit_sha": orNull(m.SquashCommit),
		"created_at": timeJSON(m.CreatedAt), "updated_at": timeJSON(m.UpdatedAt), "merged_at": timeJSON(m.MergedAt),
		"detailed_merge_status": m.mergeStatus(), "has_conflicts": m.check.conflict,
		"merge_when_pipeline_succeeds": m.AutoMerge, "squash_on_merge": s.options.SquashRequired,
	}
	if m.State == "merged" && m.lag > 0 {
		m.lag--
		shown["state"], shown["merged_at"], shown["merge_commit_sha"], shown["squash_commit_sha"] = "locked", nil, nil, nil
	}
	return shown
}

func (s *Server) getMergeRequest(r *request) (any, error) {
	m := s.mergeRequest(r.id("iid"))
	if m == nil {
		return nil, errNotFound
	}
	err := s.advanceCheck(m)
	shown := s.mergeRequestJSON(m)
	shown["diff_refs"] = object{"base_sha": m.Base, "head_sha": m.Head}
	if p := s.headPipeline(m); p != nil {
		shown["head_pipeline"] = s.pipelineJSON(p)
	}
	return shown, err
}

func (s *Server) listMergeRequests(r *request) (any, error) {
	return page(r, newestFirst(r, s.mergeRequests), func(m *mergeRequest) bool {
		return (r.allows("state", m.State) || r.text("state") == "all") && r.allows("target_branch", m.Target) && r.allows("source_branch", m.Source) && r.after("updated_after", m.UpdatedAt)
	}, s.mergeRequestJSON), nil
}

// Of the commits that a rebase made, only the last is found (D2.1, N4).
func (s *Server) listMergeRequestsOfCommit(r *request) (any, error) {
	sha := s.git.Resolve(r.PathValue("sha"))
	if sha == "" {
		return nil, notFound("Commit")
	}
	return page(r, newestFirst(r, s.mergeRequests), func(m *mergeRequest) bool {
		return r.allows("state", m.State) && (sha == m.Landed || sha == m.SquashCommit || slices.Contains(m.commits, sha))
	}, s.mergeRequestJSON), nil
}

// E5
func (s *Server) listVersions(r *request) (any, error) {
	m := s.mergeRequest(r.id("iid"))
	if m == nil {
		return nil, errNotFound
	}
	return page(r, newestFirst(r, m.versions), nil, func(v version) object {
		return object{
			"id": v.id, "merge_request_id": m.ID, "state": "collected", "created_at": timeJSON(v.at),
			"head_commit_sha": v.head, "base_commit_sha": v.base, "start_commit_sha": v.start,
		}
	}), nil
}

func (s *Server) getApprovals(r *request) (any, error) {
	m := s.mergeRequest(r.id("iid"))
	if m == nil {
		return nil, errNotFound
	}
	approvers := []object{}
	for _, a := range m.approvals {
		approvers = append(approvers, object{"user": s.userJSON(a.user), "approved_at": timeJSON(a.at)})
	}
	// An Enterprise build calls it approved when no rule applies (E2).
	return object{"approved": !s.options.Community || len(approvers) > 0, "approved_by": approvers}, nil
}

// K3, K6
func (s *Server) postMergeRequest(r *request) (any, error) {
	opened, err := s.openMergeRequest(r.user, NewMergeRequest{Source: r.text("source_branch"), Target: r.text("target_branch"), Title: r.text("title"), Description: r.text("description")})
	if err != nil {
		return nil, invalid("base", err.Error())
	}
	m := s.mergeRequest(opened.IID)
	_, _ = s.createPipeline(m.pipeline(r.user))
	return s.mergeRequestJSON(m), nil
}

func (s *Server) postApproval(r *request) (any, error) {
	if err := s.perform(r.user, r.thread(), "approve", ""); err != nil {
		return nil, err
	}
	return s.getApprovals(r)
}

func (s *Server) listCommits(r *request) (any, error) {
	m := s.mergeRequest(r.id("iid"))
	if m == nil {
		return nil, errNotFound
	}
	return page(r, m.commits, nil, func(commit string) object {
		message, _ := s.git.Message(commit) // addVersion has listed it
		return object{"id": commit, "message": message + "\n"}
	}), nil
}
