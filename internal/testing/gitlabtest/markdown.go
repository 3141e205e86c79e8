package gitlabtest

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	renderer "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"golang.org/x/net/html"
)

// QuickAction is a line that GitLab took for a command.
type QuickAction struct {
	User       User
	Thread     Thread
	Name, Args string
	Ran        bool // the user had the right
}

// Mention is an @name that would notify, whether or not such a user exists.
type Mention struct {
	User   User // who wrote it
	Thread Thread
	Name   string
}

// QuickActions lists those of every comment and description so far.
func (s *Server) QuickActions() []QuickAction {
	defer s.lock()()
	return slices.Clone(s.quickActions)
}

// Mentions lists those of every comment and description so far.
func (s *Server) Mentions() []Mention {
	defer s.lock()()
	return slices.Clone(s.mentions)
}

var (
	markdown = goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(renderer.WithUnsafe()))

	// B2.4, B2.6. Inline code comes first, so that a command inside it is passed over.
	quickAction = regexp.MustCompile("(?im)`[^`]+`|^/(" + strings.Join(strings.Fields(`
		approve assign assign_reviewer award cc clone close confidential copy_metadata done draft due duplicate estimate
		internal_note label labels lock merge milestone move publish react ready reassign rebase relabel relate remove_label
		reopen request_review reviewer run_pipeline shrug spend status submit_review subscribe tableflip target_branch title
		todo unapprove unassign unlabel unlock unsubscribe weight`), "|") + `)(?: ([^\n]*))?(?:[ \t]*\n|\z)`)

	mention = regexp.MustCompile(`(?:^|\W)@(\w(?:[\w./-]*\w)?)`)
)

// interpret runs a text's quick actions with its author's rights, records its mentions, and returns
// what GitLab stores (B2.1).
func (s *Server) interpret(by User, t Thread, body string) string {
	body, actions := extractQuickActions(body)
	for _, a := range actions {
		a.User, a.Thread = by, t
		a.Ran = s.perform(by, t, a.Name, a.Args) == nil
		s.quickActions = append(s.quickActions, a)
	}
	for _, name := range mentionedIn(body) {
		s.mentions = append(s.mentions, Mention{by, t, name})
	}
	return body
}

// B2.3: carriage returns go first, and only top-level paragraphs are searched.
func extractQuickActions(body string) (rest string, actions []QuickAction) {
	body = strings.ReplaceAll(body, "\r", "")
	var kept strings.Builder
	done := 0
	for block := markdown.Parser().Parse(text.NewReader([]byte(body))).FirstChild(); block != nil; block = block.NextSibling() {
		lines := block.Lines()
		if block.Kind() != ast.KindParagraph || lines.Len() == 0 {
			continue
		}
		start := strings.LastIndexByte(body[:lines.At(0).Start], '\n') + 1
		paragraph := body[start:lines.At(lines.Len()-1).Stop]
		for _, at := range quickAction.FindAllStringSubmatchIndex(paragraph, -1) {
			if at[2] < 0 {
				continue
			}
			actions = append(actions, QuickAction{Name: strings.ToLower(paragraph[at[2]:at[3]]), Args: strings.TrimSpace(paragraph[at[3]:at[1]])})
			kept.WriteString(body[done : start+at[0]])
			done = start + at[1]
		}
	}
	return strings.TrimRightFunc(kept.String()+body[done:], unicode.IsSpace), actions
}

// B3.1: references are looked for in the rendered text, outside pre, code and links.
func mentionedIn(body string) (names []string) {
	if !strings.ContainsAny(body, "@&") {
		return nil
	}
	var rendered bytes.Buffer
	unescaped := strings.NewReplacer(`\\`, `\\`, `\@`, `\-`).Replace(body) // an escaped @ is no reference
	_ = markdown.Convert([]byte(unescaped), &rendered)
	document, err := html.Parse(&rendered)
	if err != nil {
		return nil
	}
	var walk func(*html.Node)
	walk = func(node *html.Node) {
		if node.Type == html.TextNode {
			for _, match := range mention.FindAllStringSubmatch(node.Data, -1) {
				names = append(names, match[1])
			}
		}
		if !slices.Contains([]string{"pre", "code", "a"}, node.Data) {
			for child := range node.ChildNodes() {
				walk(child)
			}
		}
	}
	walk(document)
	return names
}
