package secret

import (
	"iter"
	"strings"
)

// Replacement is the new texts of one attribute. It tells which words of the old texts are gone, and
// which of those stood where a secret stands now.
type Replacement struct {
	words map[string]bool
	// leads holds what stands before each secret, from the start of the word before. trails holds the rest of its word.
	leads, trails map[string]bool
}

// longestContext bounds the search for what an old word has in common with a new one.
const longestContext = 100

// Replacement reads the new texts.
func (s *Set) Replacement(texts []string) *Replacement {
	r := &Replacement{words: map[string]bool{}, leads: map[string]bool{}, trails: map[string]bool{}}
	for _, text := range texts {
		for line := range strings.Lines(s.marked(text)) {
			previous := ""
			for _, word := range wordsOf(line) {
				if lead, _, found := strings.Cut(word, secretMark); found {
					r.leads[previous+" "+lead], r.trails[word[strings.LastIndex(word, secretMark)+1:]] = true, true
				}
				r.words[word], previous = true, word
			}
		}
	}
	return r
}

const secretMark = "\x01"

// marked returns a text with its base64 decoded and a mark in place of each of the set's values.
func (s *Set) marked(text string) string {
	var out strings.Builder
	for _, p := range s.flatten(text, Guessed) {
		if p.origin.Kind != 0 {
			p.text = secretMark
		}
		out.WriteString(p.text)
	}
	return out.String()
}

// Count returns how many of the set's values stand in a text.
func (s *Set) Count(text string) int { return strings.Count(s.marked(text), secretMark) }

// Gone calls visit with each stretch of an old text that is not among its secrets, and whose words the new
// texts lack. replaced is set for one that stands where a secret stands now.
func (r *Replacement) Gone(secrets *Set, old string, visit func(stretch string, replaced bool)) {
	for line := range strings.Lines(secrets.marked(old)) {
		from, to, replaced, previous := -1, 0, false, ""
		flush := func() {
			if from >= 0 {
				for stretch := range strings.SplitSeq(line[from:to-r.trail(line[from:to], replaced)], secretMark) {
					visit(stretch, replaced)
				}
			}
			from = -1
		}
		for at, word := range wordsOf(line) {
			lead, follows := r.lead(previous, word)
			if previous = word; r.words[word] {
				flush()
				continue
			}
			if from < 0 || follows && !replaced {
				flush()
				from, replaced = at+lead, follows
			}
			to = at + len(word)
		}
		flush()
	}
}

// lead returns how much of a word's start also stands before a new secret.
func (r *Replacement) lead(previous, word string) (length int, found bool) {
	for n := min(len(word)-1, longestContext); n >= 0 && len(r.leads) > 0; n-- {
		if r.leads[previous+" "+word[:n]] {
			return n, true
		}
	}
	return 0, false
}

func (r *Replacement) trail(stretch string, replaced bool) int {
	for n := min(len(stretch)-1, longestContext); n > 0 && replaced; n-- {
		if r.trails[stretch[len(stretch)-n:]] {
			return n
		}
	}
	return 0
}

// Words returns the words of a text.
func Words(text string) (words []string) {
	for _, word := range wordsOf(text) {
		words = append(words, word)
	}
	return words
}

// wordsOf yields each word with its offset.
func wordsOf(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for from := 0; from < len(text); from++ {
			length := strings.IndexAny(text[from:], " \t\r\n\"',")
			if length < 0 {
				length = len(text) - from
			}
			if length > 0 && !yield(from, text[from:from+length]) {
				return
			}
			from += length
		}
	}
}
