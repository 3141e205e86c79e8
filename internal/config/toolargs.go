package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-shellwords"
)

// ToolOption is an option that TF_CLI_ARGS* gives the tool, such as -parallelism=1.
type ToolOption struct{ Name, Value string }

func (o ToolOption) String() string { return "-" + o.Name + "=" + o.Value }

// SetsVariables reports whether the option is -var or -var-file.
func (o ToolOption) SetsVariables() bool { return o.Name == "var" || o.Name == "var-file" }

// optionRule says what becomes of an option. One with no rule is refused, since a new one may do anything.
type optionRule struct {
	// commands get the option. With none it changes only what tofubot never shows, and is left out.
	commands string
	value    valueKind
	// refusal says why tofubot cannot honour it. It does not hold for the harmless value.
	refusal, harmless string
}

type valueKind int

const (
	switchValue valueKind = iota
	textValue
	pairValue
	countValue
	durationValue
)

const (
	partial   = "the rest of the merged change would count as applied"
	migrates  = "tofubot never migrates state"
	localOnly = "tofubot applies no local state"
)

var optionRules = map[string]optionRule{
	"var":                   {commands: "init plan apply", value: pairValue},
	"var-file":              {commands: "init plan apply", value: textValue},
	"lock":                  {commands: "init plan apply"},
	"lock-timeout":          {commands: "init plan apply", value: durationValue},
	"parallelism":           {commands: "plan apply", value: countValue},
	"refresh":               {commands: "plan apply"},
	"deprecation":           {commands: "plan", value: textValue},
	"backend-config":        {commands: "init", value: textValue},
	"get":                   {commands: "init"},
	"ignore-remote-version": {commands: "init"},
	"lockfile":              {commands: "init", value: textValue},
	"plugin-dir":            {commands: "init", value: textValue},
	"reconfigure":           {commands: "init"},
	"test-directory":        {commands: "init", value: textValue},
	"upgrade":               {commands: "init"},

	"auto-approve": {}, "compact-warnings": {}, "concise": {}, "consolidate-errors": {}, "consolidate-warnings": {},
	"detailed-exitcode": {}, "json": {}, "no-color": {},

	"input":               {harmless: "false", refusal: "a job has nobody to ask"},
	"backend":             {harmless: "true", refusal: "a plan needs its state"},
	"cloud":               {harmless: "true", refusal: "a plan needs its state"},
	"destroy":             {harmless: "false", refusal: "it would destroy every stack; to destroy one, set its destroy in " + FileName},
	"refresh-only":        {harmless: "false", refusal: partial},
	"show-sensitive":      {harmless: "false", refusal: "tofubot shows no secret"},
	"force-copy":          {harmless: "false", refusal: migrates},
	"migrate-state":       {harmless: "false", refusal: migrates},
	"target":              {value: textValue, refusal: partial},
	"target-file":         {value: textValue, refusal: partial},
	"exclude":             {value: textValue, refusal: partial},
	"exclude-file":        {value: textValue, refusal: partial},
	"invoke":              {value: textValue, refusal: partial},
	"replace":             {value: textValue, refusal: "every later plan would replace the object again"},
	"out":                 {value: textValue, refusal: "a plan file holds secrets, so tofubot keeps it to itself"},
	"generate-config-out": {value: textValue, refusal: "nobody would review the code that it writes"},
	"from-module":         {value: textValue, refusal: "nobody would review the code that it fetches"},
	"state":               {value: textValue, refusal: localOnly},
	"state-out":           {value: textValue, refusal: localOnly},
	"backup":              {value: textValue, refusal: localOnly},
}

// ToolOptions returns what TF_CLI_ARGS_<command> and TF_CLI_ARGS give init, plan or apply, in the tool's
// order. The error names the options that tofubot cannot honour, and quotes no value.
func ToolOptions(getenv func(string) string, command string) (options []ToolOption, err error) {
	for _, variable := range []string{"TF_CLI_ARGS_" + command, "TF_CLI_ARGS"} {
		given, mistake := splitOptions(getenv(variable))
		if mistake != nil {
			err = errors.Join(err, fmt.Errorf("%s %w", variable, mistake))
		}
		for _, option := range given {
			rule := optionRules[option.Name]
			if rule.refusal != "" && (rule.harmless == "" || option.Value != rule.harmless) {
				err = errors.Join(err, fmt.Errorf("%s holds -%s, which tofubot cannot honour: %s. Take it out of the variable, or pass it to tofubot exec by hand",
					variable, option.Name, rule.refusal))
			} else if slices.Contains(strings.Fields(rule.commands), command) {
				options = append(options, option)
			}
		}
	}
	return options, err
}

// CheckToolOptions reports what is wrong with the options of any command, so that a plan job says it first.
func CheckToolOptions(getenv func(string) string) error {
	var mistakes []string
	options := map[string][]ToolOption{}
	for _, command := range []string{"init", "plan", "apply"} {
		var err error
		if options[command], err = ToolOptions(getenv, command); err != nil {
			mistakes = append(mistakes, strings.Split(err.Error(), "\n")...)
		}
	}
	for _, option := range options["apply"] {
		if option.SetsVariables() && !slices.Contains(options["plan"], option) {
			mistakes = append(mistakes, fmt.Sprintf("TF_CLI_ARGS_apply holds a -%s that the plan does not get, and tofubot applies only what it planned. "+
				"Put it in TF_CLI_ARGS_plan", option.Name))
		}
	}
	if slices.Sort(mistakes); len(mistakes) > 0 {
		return errors.New(strings.Join(slices.Compact(mistakes), "\n"))
	}
	return nil
}

var optionWord = regexp.MustCompile(`(?s)^--?([a-z][a-z-]*)(=.*)?$`)

// splitOptions reads a variable as the tool does, up to its first mistake.
func splitOptions(line string) (options []ToolOption, err error) {
	words, err := shellwords.Parse(line)
	if err != nil {
		return nil, errors.New("cannot be split into words; check its quotes")
	}
	for i := 0; i < len(words); i++ {
		match := optionWord.FindStringSubmatch(words[i])
		if match == nil {
			return options, fmt.Errorf("holds something that is no option as its word %d; write -NAME=VALUE, and quote a value that has spaces", i+1)
		}
		name := match[1]
		value, hasValue := strings.CutPrefix(match[2], "=")
		rule, known := optionRules[name]
		switch {
		case !known:
			return options, fmt.Errorf("holds -%s, which tofubot does not know; check its spelling, or take it out", name)
		case hasValue:
		case rule.value == switchValue:
			value = "true"
		case i+1 < len(words):
			i++
			value = words[i]
		}
		if value, err = rule.value.check(value); err != nil {
			return options, fmt.Errorf("holds -%s, which needs %w", name, err)
		}
		options = append(options, ToolOption{name, value})
	}
	return options, nil
}

// check finds in a plan job what the tool would reject only in the apply. It gives a switch one spelling.
func (k valueKind) check(value string) (string, error) {
	switch k {
	case switchValue:
		on, err := strconv.ParseBool(value)
		if err != nil {
			return "", errors.New("true or false")
		}
		return strconv.FormatBool(on), nil
	case countValue:
		if n, err := strconv.Atoi(value); err != nil || n < 1 {
			return "", errors.New("a whole number above 0")
		}
	case durationValue:
		if _, err := time.ParseDuration(value); err != nil {
			return "", errors.New("a time with its unit, such as 90s")
		}
	case pairValue:
		if !strings.Contains(value, "=") {
			return "", errors.New("NAME=VALUE")
		}
	case textValue:
		if value == "" {
			return "", errors.New("a value")
		}
	}
	return value, nil
}
