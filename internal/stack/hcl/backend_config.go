package hcl

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// structuredSettings are those of the S3 backend whose value in -backend-config=name=value is HCL, and not text.
var structuredSettings = strings.Fields(`endpoints assume_role assume_role_with_web_identity shared_config_files
	shared_credentials_files allowed_account_ids forbidden_account_ids state_tags lock_tags
	assume_role_policy_arns assume_role_tags assume_role_transitive_tag_keys`)

// backendConfigValues lists the job's -backend-config options in the tool's order, in which the last wins.
func (e *environment) backendConfigValues() (values []string, problems []report.Diagnostic) {
	options, err := config.ToolOptions(e.Getenv, "init")
	if err != nil {
		problems = append(problems, problem("", "Cannot tell where the state is", err.Error()))
	}
	for _, option := range options {
		if option.Name == "backend-config" {
			values = append(values, option.Value)
		}
	}
	return values, problems
}

// backendConfig returns the settings that the job's -backend-config options put over the block's.
func (s *scope) backendConfig() (map[string]any, []report.Diagnostic) {
	values, problems := s.env.backendConfigValues()
	if s.env.foreign && len(values) > 0 {
		return map[string]any{"bucket": nil, "key": nil}, nil // the other environment has options of its own
	}
	settings := map[string]any{}
	for _, value := range values {
		switch name, text, isPair := strings.Cut(value, "="); {
		case !isPair:
			body, mistakes := s.backendFile(value)
			problems = append(problems, mistakes...)
			maps.Copy(settings, s.settingsIn(body))
		case slices.Contains(structuredSettings, name):
			settings[name] = nil
			if expr, diagnostics := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos); !diagnostics.HasErrors() {
				settings[name] = setting(s.eval(expr, nil))
			}
		default:
			settings[name] = text
		}
	}
	return settings, problems
}

// backendFile reads a file of settings, whose path starts at the stack's folder.
func (s *scope) backendFile(file string) (*hclsyntax.Body, []report.Diagnostic) {
	var data []byte
	var err error
	name, inside := s.env.repo.locate(s.stack, file)
	switch variable, placed := s.env.Settings.Files[name]; {
	case placed:
		data, err = s.env.readVariable(variable)
	case !inside && path.IsAbs(file): // a file-type CI variable
		name = path.Base(file)
		data, err = readFile(file)
	default:
		data, err = s.env.repo.read(name)
	}
	if err != nil {
		return &hclsyntax.Body{}, []report.Diagnostic{problem(name, "Cannot read the file of -backend-config: "+err.Error(),
			"Its path in TF_CLI_ARGS_init starts at each stack's folder. Correct it, or add the file.")}
	}
	body, diagnostics := parse(name, data)
	if diagnostics.HasErrors() {
		// The parser's own words can quote the line, and nothing knows this file's secrets.
		mistake := problem(name, "The file of -backend-config is not valid", `Write each setting as name = "value".`)
		mistake.Line = firstError(name, diagnostics).Line
		return &hclsyntax.Body{}, []report.Diagnostic{mistake}
	}
	return body, nil
}

func (e *environment) backendConfigInputs() (inputs []input) {
	values, _ := e.backendConfigValues() // the backend reports them
	for _, value := range values {
		if name, inside := e.repo.locate(e.dir, value); inside && !strings.Contains(value, "=") {
			inputs = append(inputs, input{exact, name, "is its -backend-config"})
		}
	}
	return inputs
}
