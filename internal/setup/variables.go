package setup

import (
	"slices"
	"strings"
)

// CheckTokenVariables judges whether each job gets its tokens. inJob names those that the running
// job got, since a group's variables cannot be seen from the project.
func (p Project) CheckTokenVariables(environments []Environment, inJob []string) []Check {
	const name = "Token variables"
	var found []Check
	for _, e := range environments {
		for _, need := range tokenNeeds(e) {
			v, given := p.Variable(need.key, need.scope, need.protectedBranch)
			var c Check
			switch {
			case !given && !slices.Contains(inJob, need.key):
				c = Fail(name, "jobs of "+need.scope+" get no "+need.key+" from the project", runSetup)
			case given && v.File:
				c = Fail(name, v.String()+" is a file, so jobs get a path in place of the token", runSetup)
			case given && !v.Masked:
				c = Warn(name, v.String()+" is not masked", runSetup)
			default:
				continue
			}
			if !slices.Contains(found, c) {
				found = append(found, c)
			}
		}
	}
	return orPass(found, name, "every job gets its own")
}

// CheckRescuePassphrase finds the environments whose rescued states a rotation of the token would lock away.
func (p Project) CheckRescuePassphrase(environments []Environment) []Check {
	const name = "Rescue passphrase"
	var found []Check
	for _, e := range p.withoutRescuePassphrase(environments) {
		found = append(found, Warn(name, "jobs of "+e.Name+" get no "+RescueVariable+" from the project, so a rescued state may not outlast "+TokenVariable, runSetup))
	}
	return orPass(found, name, "every environment has one")
}

func (p Project) withoutRescuePassphrase(environments []Environment) []Environment {
	return where(environments, func(e Environment) bool {
		_, given := p.Variable(RescueVariable, e.Name, true)
		return !given
	})
}

type need struct {
	key, scope      string
	protectedBranch bool
}

func tokenNeeds(e Environment) []need {
	return []need{{TokenVariable, e.Name, true}, {PlanTokenVariable, PlanScope(e.Name), false}, {PlanTokenVariable, e.Name, true}}
}

var (
	botSecrets   = []string{TokenVariable, RescueVariable}
	cloudSecrets = []string{"AWS_SECRET_ACCESS_KEY", "OS_PASSWORD", "OS_APPLICATION_CREDENTIAL_SECRET", "OS_TOKEN", "OS_AUTH_TOKEN"}
	// secretFiles are the variables that may or may not hold a credential.
	secretFiles = []string{"OS_CLIENT_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "TOFUBOT_ENV_FILE"}
)

// CheckExposure finds write credentials that merge requests can reach. They can reach every
// unprotected variable: a scope is no barrier, since their own CI file names the environment.
func (p Project) CheckExposure(environments []Environment, soundsSecret func(name string) bool) []Check {
	const (
		name  = "Write credentials"
		split = "Protect it " + inVariables + ", and give plans a read-only one with the scope ENVIRONMENT/plan."
	)
	var found []Check
	for _, v := range where(p.Variables, func(v Variable) bool { return !v.Protected }) {
		applies := slices.ContainsFunc(environments, func(e Environment) bool {
			given, _ := p.Variable(v.Key, e.Name, true)
			return given == v
		})
		twin := slices.IndexFunc(p.Variables, func(other Variable) bool {
			return other.Protected && v.Text() != "" && other.Text() == v.Text() && slices.Contains(slices.Concat(botSecrets, cloudSecrets), other.Key)
		})
		switch {
		case slices.Contains(botSecrets, v.Key):
			found = append(found, Fail(name, v.String()+" is not protected, so any Developer can read it", "Protect it "+inVariables+", and replace its value."))
		case twin >= 0:
			found = append(found, Fail(name, "the unprotected "+v.String()+" has the value of the protected "+p.Variables[twin].String(),
				"Put a read-only credential in the first, and replace the second."))
		case applies && slices.Contains(cloudSecrets, v.Key):
			found = append(found, Fail(name, "applies use "+v.String()+", which is not protected, so any Developer can read it", split))
		case applies && v.Key != PlanTokenVariable && (soundsSecret(v.Key) || slices.Contains(secretFiles, v.Key)):
			found = append(found, Warn(name, "applies use "+v.String()+", which any Developer can read", "If it allows writing: "+strings.ToLower(split[:1])+split[1:]))
		}
	}
	return orPass(found, name, "none is among the project's unprotected variables; the group's were not checked")
}
