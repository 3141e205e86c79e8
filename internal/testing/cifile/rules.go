package cifile

import (
	"fmt"
	"regexp"
	"strings"
)

// firstRule returns the first whose condition holds, or nil.
func firstRule(rules any, variables map[string]string) (object, error) {
	for _, item := range list(rules) {
		rule, _ := item.(object)
		condition, conditional := rule["if"].(string)
		e := &expression{tokens: token.FindAllString(condition, -1), variables: variables}
		holds := !conditional || e.either()
		if len(e.tokens) > 0 || e.malformed {
			return nil, fmt.Errorf("invalid expression syntax: %s", condition)
		}
		if holds {
			return rule, nil
		}
	}
	return nil, nil
}

var token = regexp.MustCompile(`\$\w+|"[^"]*"|'[^']*'|/(?:\\.|[^/\\])+/[imsU]*|null|[=!][=~]|&&|\|\||\S`)

// expression is what is left to read of a condition.
type expression struct {
	tokens    []string
	variables map[string]string
	malformed bool
}

func (e *expression) next() (first string) {
	if e.malformed = e.malformed || len(e.tokens) == 0; len(e.tokens) > 0 {
		first, e.tokens = e.tokens[0], e.tokens[1:]
	}
	return first
}

func (e *expression) takes(wanted string) bool {
	return len(e.tokens) > 0 && e.tokens[0] == wanted && e.next() == wanted
}

func (e *expression) either() bool {
	holds := e.both()
	for e.takes("||") {
		holds = e.both() || holds
	}
	return holds
}

func (e *expression) both() bool {
	holds := e.comparison()
	for e.takes("&&") {
		holds = e.comparison() && holds
	}
	return holds
}

func (e *expression) comparison() bool {
	if e.takes("(") {
		holds := e.either()
		e.malformed = e.malformed || !e.takes(")")
		return holds
	}
	left := e.value()
	text, _ := left.(string)
	switch {
	case e.takes("=="):
		return left == e.value()
	case e.takes("!="):
		return left != e.value()
	case e.takes("=~"):
		return e.matches(text)
	case e.takes("!~"):
		return !e.matches(text)
	}
	return text != ""
}

// value is nil for a variable that is not set.
func (e *expression) value() any {
	switch word := e.next(); {
	case strings.HasPrefix(word, "$"):
		if value, set := e.variables[word[1:]]; set {
			return value
		}
	case len(word) > 1 && strings.ContainsAny(word[:1], `"'`):
		return word[1 : len(word)-1]
	case word != "null":
		e.malformed = true
	}
	return nil
}

// A2.9
func (e *expression) matches(text string) bool {
	word := e.next()
	end := strings.LastIndexByte(word, '/')
	if end < 1 {
		e.malformed = true
		return false
	}
	pattern, err := regexp.Compile("(?" + word[end+1:] + ":" + word[1:end] + ")")
	e.malformed = e.malformed || err != nil
	return err == nil && pattern.MatchString(text)
}
