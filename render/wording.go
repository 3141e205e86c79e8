package render

import (
	"cmp"
	"fmt"
	"html"
	"strconv"
	"strings"
	"sync"
	"text/template"
	"unicode/utf8"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/templates"
)

// writer words one comment.
type writer struct {
	job     Job
	wording *template.Template
	limits  limits
	// cuts counts the places where the limits have shortened something.
	cuts int
	// plainNotes leaves the sign off findings that are only notes.
	plainNotes bool
	// newLabel is what a change with New set is called.
	newLabel string
}

// data is what a layout template gets.
type data = map[string]any

var parsed = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Option("missingkey=zero").Funcs(new(writer).funcs()).ParseFS(templates.Markdown, "*.md.tmpl"))
})

func newWriter(job Job) *writer {
	w := &writer{job: job, limits: unlimited}
	w.wording = template.Must(parsed().Clone()).Funcs(w.funcs())
	return w
}

func (w *writer) funcs() template.FuncMap {
	return template.FuncMap{
		"code": w.code, "codes": w.codes, "tag": w.tag, "link": link, "command": w.command,
		"number": w.number, "count": w.count, "thousands": thousands, "mr": w.mergeRequest, "commit": w.commit,
		"next": w.next, "role": role,
		"env": func() string { return w.code(w.job.Environment) },
		"job": func() Job { return w.job },
	}
}

// word runs a template, and reports whether it exists and worked.
func (w *writer) word(name string, dot any) (string, bool) {
	var out strings.Builder
	t := w.wording.Lookup(name)
	if t == nil || t.Execute(&out, dot) != nil {
		return "", false
	}
	return strings.TrimSpace(out.String()), true
}

// say runs a layout template. Those are ours and their data is fixed, so a failure is a bug.
func (w *writer) say(name string, dot any) string {
	var out strings.Builder
	if err := w.wording.ExecuteTemplate(&out, "layout."+name, dot); err != nil {
		panic(err)
	}
	return strings.TrimSpace(out.String())
}

// sentence words a finding. Stored reports may come from another release, so any kind gives something.
func (w *writer) sentence(f report.Finding) string {
	if text, ok := w.word(string(f.Kind), f); ok && !strings.HasPrefix(string(f.Kind), "layout.") {
		return text
	}
	var facts []string
	for _, name := range sortedKeys(f.Args) {
		facts = append(facts, name+"="+f.Args[name])
	}
	return w.say("unworded", data{"Kind": string(f.Kind), "Facts": facts})
}

// clip shortens a text that is wider than the limit, and says by how much.
func (w *writer) clip(s string) string {
	const worthCutting = 40 // about the length of the remark
	if len(s)-worthCutting <= w.limits.width {
		return s
	}
	end := w.limits.width
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + w.more("characters", utf8.RuneCountInString(s[end:]))
}

// more says how many of something a limit has left out.
func (w *writer) more(what string, n int) string {
	w.cuts++
	return w.say("more."+what, n)
}

func (w *writer) code(s string) string { return span(w.clip(oneLine(s))) }

// tag is code for the inside of an HTML block, where backticks mean nothing.
func (w *writer) tag(s string) string {
	return "<code>" + html.EscapeString(w.clip(oneLine(s))) + "</code>"
}

func (w *writer) codes(items []string) string { return w.list(items, ", ", w.code) }

// list joins as many items as the limit allows.
func (w *writer) list(items []string, separator string, format func(string) string) string {
	shown := make([]string, min(len(items), w.limits.names))
	for i := range shown {
		shown[i] = format(items[i])
	}
	if rest := len(items) - len(shown); rest > 0 {
		shown = append(shown, w.more("items", rest))
	}
	return strings.Join(shown, separator)
}

// block fences as many lines of a text as the limit allows.
func (w *writer) block(text string) string {
	if strings.TrimSpace(text) == "" {
		return ""
	}
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	rest := len(lines) - max(w.limits.lines, 2)
	if rest > 0 {
		lines = lines[:len(lines)-rest]
	}
	for i := range lines {
		lines[i] = w.clip(visible(lines[i]))
	}
	if rest > 0 {
		lines = append(lines, w.more("lines", rest))
	}
	return fence("text", strings.Join(lines, "\n"))
}

func (w *writer) number(value any) string {
	s := fmt.Sprint(value)
	if numeral.MatchString(s) {
		return s
	}
	return w.code(s)
}

func (w *writer) count(value any, singular, plural string) string {
	switch n, err := strconv.Atoi(fmt.Sprint(value)); {
	case err != nil:
		return w.number(value) + " " + plural
	case n == 1:
		return "1 " + singular
	default:
		return thousands(n) + " " + plural
	}
}

func (w *writer) mergeRequest(value any) string {
	iid := strings.TrimPrefix(fmt.Sprint(value), "!")
	if digits.MatchString(iid) {
		return "!" + iid
	}
	return w.code(iid)
}

// commit leaves a hash outside code, so that GitLab links it.
func (w *writer) commit(sha string) string {
	if commitHash.MatchString(sha) {
		return sha[:min(len(sha), 8)]
	}
	return w.code(sha)
}

// next words a comment's last line.
func (w *writer) next(n report.Next) string {
	if n.Step == "" {
		return ""
	}
	apply := w.say("next.who", data{"Next": n, "Command": w.command("apply", n.Flags...)})
	return nextStarts + w.say("next."+string(n.Step), data{"Next": n, "Apply": apply})
}

const nextStarts = "**Next:** "

// role is GitLab's word for a value of apply.role.
func role(setting string) string {
	return cmp.Or(map[string]string{"developer": "a Developer", "owner": "an Owner"}[setting], "a Maintainer")
}

// command returns what a user types to give the command to this job's environment.
func (w *writer) command(name string, args ...string) string {
	words := []string{"/" + name}
	if !w.job.Default && w.job.Environment != "" {
		words = append(words, "-e", w.job.Environment)
	}
	words = append(words, args...)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\"'") {
			words[i] = strconv.Quote(word)
		}
	}
	return w.code(strings.Join(words, " "))
}
