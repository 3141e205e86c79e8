package gitlabtest

import (
	"net/http"
	"strings"
)

// The repository is also served as another private project, which holds a module: over git's HTTP
// protocol, and in the module registry at version 1.0.0.
const (
	ModuleProject  = "platform/modules"
	RegistryModule = "platform/network/local"
)

func (s *Server) serveModules(mux *http.ServeMux) {
	const registry = "/api/v4/packages/terraform/modules/v1/"
	mux.HandleFunc("GET /.well-known/terraform.json", func(w http.ResponseWriter, _ *http.Request) {
		respond(w, http.StatusOK, object{"modules.v1": registry}, nil)
	})
	mux.HandleFunc("GET "+registry+RegistryModule+"/versions", s.forModuleReaders(func(w http.ResponseWriter, _ *http.Request) {
		respond(w, http.StatusOK, object{"modules": []object{{"versions": []object{{"version": "1.0.0"}}}}}, nil)
	}))
	mux.HandleFunc("GET "+registry+RegistryModule+"/1.0.0/download", s.forModuleReaders(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Terraform-Get", "git::"+s.CloneURL) // GitLab gives an address that needs no login
		w.WriteHeader(http.StatusNoContent)
	}))
	mux.HandleFunc("/"+ModuleProject+".git/", s.forModuleReaders(func(w http.ResponseWriter, r *http.Request) {
		s.gitBackend(ModuleProject, "").ServeHTTP(w, r)
	}))
}

// forModuleReaders admits users' tokens, and those of running jobs if the allowlist has their project.
func (s *Server) forModuleReaders(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		user, token, basic := r.BasicAuth()
		if !basic {
			token = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		}
		unlock := s.lock()
		isUser := find(s.accounts, func(a *account) bool { return a.Token == token }) != nil
		isJob, allowed := s.runningJob(token) != nil && (!basic || user == "gitlab-ci-token"), !s.options.NotOnAllowlist
		unlock()
		switch {
		case isUser || isJob && allowed:
			serve(w, r)
		case isJob:
			w.WriteHeader(http.StatusForbidden)
		default:
			w.Header().Set("WWW-Authenticate", `Basic realm="GitLab"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
}
