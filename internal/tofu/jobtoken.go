package tofu

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// initWithJobToken runs an init again if it could not get a module from the job's own GitLab. The first
// try goes without the token, which would beat the user's credentials and may have fewer rights than none.
func (s *Session) initWithJobToken(ctx context.Context, failed []report.Diagnostic, args []string) []report.Diagnostic {
	server, err := url.Parse(s.runner.env.ServerURL)
	if err != nil || server.Host == "" || s.runner.env.JobToken == "" {
		return failed
	}
	sshHost := cmp.Or(s.runner.env.SSHHost, server.Hostname())
	lacksModule := func(d report.Diagnostic) bool {
		text := d.Summary + d.Detail
		return strings.Contains(strings.ToLower(text), "module") && (strings.Contains(text, server.Hostname()) || strings.Contains(text, sshHost))
	}
	if !slices.ContainsFunc(failed, lacksModule) {
		return failed
	}
	usual := maps.Clone(s.ours)
	defer func() { s.ours = usual }()
	s.lendJobToken(server, sshHost)
	if failed = s.initOnce(ctx, args); slices.ContainsFunc(failed, lacksModule) {
		failed = append(failed, report.Diagnostic{
			Error: true, Summary: "The job's token did not get the module from " + server.Host + " either",
			Detail: "Check its source. If it is right, add this project to the job token allowlist of the module's project, " +
				"and give the user who starts the pipeline the right to read that project.",
		})
	}
	return failed
}

// lendJobToken sets the variables by which git and the module registry's client log in to the server.
func (s *Session) lendJobToken(server *url.URL, sshHost string) {
	env, base := s.runner.env, strings.TrimSuffix(server.String(), "/")+"/"
	settings := [][2]string{
		// An empty one ends the list, so that no other helper stores the token.
		{"credential." + base + ".helper", ""},
		{"credential." + base + ".helper", `!f() { echo username=gitlab-ci-token; echo "password=$CI_JOB_TOKEN"; }; f`},
		{"url." + base + ".insteadOf", "ssh://git@" + sshHost + "/"},
		{"url." + base + ".insteadOf", "ssh://git@" + net.JoinHostPort(sshHost, cmp.Or(env.SSHPort, "22")) + "/"},
		{"url." + base + ".insteadOf", "git@" + sshHost + ":"},
	}
	if env.CAFile != "" {
		settings = append(settings, [2]string{"http." + base + ".sslCAInfo", env.CAFile})
		s.ours["SSL_CERT_FILE"] = cmp.Or(s.Getenv("SSL_CERT_FILE"), env.CAFile) // the system's folder still counts
	}
	count, _ := strconv.Atoi(s.Getenv("GIT_CONFIG_COUNT"))
	for _, setting := range settings {
		s.ours[fmt.Sprint("GIT_CONFIG_KEY_", count)], s.ours[fmt.Sprint("GIT_CONFIG_VALUE_", count)] = setting[0], setting[1]
		count++
	}
	s.ours["GIT_CONFIG_COUNT"] = strconv.Itoa(count)
	registry := "TF_TOKEN_" + strings.NewReplacer(".", "_", "-", "__").Replace(server.Host)
	s.ours[registry] = cmp.Or(s.Getenv(registry), env.JobToken)
}
