// Package command reads the commands that people write in comments.
package command

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"gitlab.com/tofubot/tofubot/internal/address"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// Name is a command without its slash.
type Name string

// The commands. GitLab's quick actions own /unlock, /lock and /status.
const (
	Apply       Name = "apply"
	Plan        Name = "plan"
	Release     Name = "release"
	ForceUnlock Name = "force-unlock"
	Keep        Name = "keep"
	Help        Name = "help"
	// OtherBots stands for a command of Atlantis, or one that people expect and we lack.
	OtherBots Name = "other"
)

var usage = map[Name]string{
	Apply:       "/apply [-e ENV] [-d STACK]... [--allow-destroy]",
	Plan:        "/plan [-e ENV] [-d STACK]... [--replace ADDRESS]... [--target ADDRESS]...",
	Release:     "/release [-e ENV] [-d STACK]...",
	ForceUnlock: "/force-unlock [-e ENV] -d STACK",
	Keep:        "/keep [ADDRESS]...",
	Help:        "/help",
}

// Command is what a comment asks for. Its words are only ever compared with known names, or parsed as addresses.
type Command struct {
	Name            Name
	Environment     string
	Stacks          []string
	AllowDestroy    bool
	Replace, Target []string
	// Addresses are those of a /keep.
	Addresses []string
	// Meant is the word of an OtherBots command.
	Meant string
	// Mistake says what is wrong with the command, if anything.
	Mistake string
}

// Usage shows how the command is written.
func (c Command) Usage() string { return usage[c.Name] }

var (
	// Four spaces or a tab would make the line a code block.
	firstLine = regexp.MustCompile(`^(?:[ \t]*\n)* {0,3}/([A-Za-z-]+)([.!,:;?]*)( [^\n]*|\t[^\n]*)?(?:\n|$)`)
	// A sentence about Atlantis goes on with words, and a command with flags or an address.
	otherBots = regexp.MustCompile(`(?i)^(?:[ \t]*\n)* {0,3}(?:atlantis +(plan|apply|unlock|help|approve_policies)(?: +-[^\n]*)?|(?:atlantis +|/)(import|state|taint)(?: [^\n]*)?) *(?:\n|$)`)
	// Keyboards and editors put these in by themselves.
	typography = strings.NewReplacer("\r", "", "\ufeff", "", "\u200b", "", "\u00a0", " ", "—", "--", "–", "-", "“", `"`, "”", `"`, "‘", "'", "’", "'")
)

// Parse reads the command on a comment's first line. It reports false for an ordinary comment.
func Parse(comment string) (Command, bool) {
	if match := otherBots.FindStringSubmatch(typography.Replace(comment)); match != nil {
		return Command{Name: OtherBots, Meant: strings.ToLower(match[1] + match[2])}, true
	}
	match := firstLine.FindStringSubmatch(typography.Replace(comment))
	if match == nil {
		return Command{}, false
	}
	c := Command{Name: Name(strings.ToLower(match[1]))}
	if usage[c.Name] == "" {
		return Command{}, false
	}
	if c.Name == Help {
		return c, true
	}
	words, closed := split(match[2] + match[3])
	switch c.Mistake = c.read(words); {
	case !closed:
		c.Mistake = "a quote is not closed"
	case c.Mistake == "" && (c.Name == ForceUnlock || len(c.Replace)+len(c.Target) > 0) && len(c.Stacks) == 0:
		c.Mistake = "-d STACK is missing"
	}
	return c, true
}

func (c *Command) read(words []string) (mistake string) {
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		flag, value, joined := strings.Cut(word, "=")
		name := strings.ToLower(strings.TrimLeft(flag, "-"))
		isStack, isEnvironment := slices.Contains([]string{"d", "dir", "stack"}, name), slices.Contains([]string{"e", "env", "environment"}, name)
		isAddress := name == "replace" || name == "target"
		switch {
		case !strings.HasPrefix(word, "-") && c.Name == Keep:
			if mistake := c.addAddress("", word); mistake != "" {
				return mistake
			}
			continue
		case !strings.HasPrefix(word, "-"):
			return fmt.Sprintf("%q is not a flag; other text goes on a later line", word)
		case name == "allow-destroy" && !joined && c.Name == Apply:
			c.AllowDestroy = true
			continue
		case isAddress && c.Name == Apply:
			return fmt.Sprintf("%s goes with /plan, and /apply then applies that plan", flag)
		case !isStack && !isEnvironment && (!isAddress || c.Name != Plan):
			return fmt.Sprintf("%q is not a flag of /%s", word, c.Name)
		case !joined && len(words) > 0 && !strings.HasPrefix(words[0], "-"):
			value, words = words[0], words[1:]
		}
		switch {
		case value == "":
			return flag + " needs a name after it"
		case isAddress:
			if mistake := c.addAddress(name, value); mistake != "" {
				return mistake
			}
		case isStack:
			c.Stacks = append(c.Stacks, value)
		case c.Environment != "":
			return "a command takes one environment"
		default:
			c.Environment = value
		}
	}
	return ""
}

func (c *Command) addAddress(flag, text string) (mistake string) {
	switch parsed, isResource, ok := address.Parse(text); {
	case flag == "" && ok:
		c.Addresses = append(c.Addresses, parsed)
	case flag == "target" && ok:
		c.Target = append(c.Target, parsed)
	case flag == "replace" && isResource:
		c.Replace = append(c.Replace, parsed)
	default:
		return fmt.Sprintf(`%q is not the address of a resource, such as module.app.server.node["a"]`, text)
	}
	return ""
}

// Scope is what the comment with this id and time asks of its stacks.
func (c Command) Scope(id int64, written time.Time) report.Scope {
	if len(c.Replace)+len(c.Target) == 0 {
		return report.Scope{}
	}
	return report.Scope{Command: id, Asked: written.UTC(), Replace: c.Replace, Target: c.Target}
}

// split cuts a line at its spaces, except inside the quotes that start a word or a value, and inside an address's key.
func split(line string) (words []string, closed bool) {
	var word []rune
	quote := rune(0)
	inKey := false
	for _, r := range line + " " {
		switch {
		case quote == 0 && r == '"' && (inKey || len(word) > 0 && word[len(word)-1] == '['):
			word, inKey = append(word, r), !inKey
		case inKey:
			word = append(word, r)
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && strings.ContainsRune("\"'`", r) && (len(word) == 0 || word[len(word)-1] == '='):
			quote = r
		case quote != 0 || !unicode.IsSpace(r):
			word = append(word, r)
		case len(word) > 0:
			words, word = append(words, string(word)), nil
		}
	}
	return words, quote == 0 && !inKey
}
