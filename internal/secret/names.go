package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"gitlab.com/tofubot/tofubot/internal/text"
)

// Verdict is what a name says of its value.
type Verdict int

// The verdicts. With Maybe, the value decides.
const (
	No Verdict = iota
	Maybe
	Yes
)

// Names judges the names of variables, attributes and fields. It is safe for concurrent use.
type Names struct {
	more, exempt text.Wildcards
	verdicts     sync.Map
}

// NewNames takes a project's patterns of more secret names, and of names that only sound secret.
func NewNames(more, exempt []string) *Names {
	lower := func(patterns []string) text.Wildcards {
		lowered := make([]string, len(patterns))
		for i, p := range patterns {
			lowered[i] = strings.ToLower(p)
		}
		return text.NewWildcards(lowered...)
	}
	return &Names{more: lower(more), exempt: lower(exempt)}
}

// Judge gives the verdict on a name.
func (n *Names) Judge(name string) Verdict {
	known, _ := n.verdicts.Load(name)
	verdict, ok := known.(Verdict)
	if ok {
		return verdict
	}
	switch lower := strings.ToLower(name); {
	case n.exempt.Match(lower):
	case n.more.Match(lower):
		verdict = Yes
	default:
		// In a name such as token.example.com:sub, what comes first is a namespace.
		verdict = max(judge(words(name[strings.LastIndexAny(name, ".:/")+1:])), onlyYes(judge(words(name))))
	}
	n.verdicts.Store(name, verdict)
	return verdict
}

func onlyYes(v Verdict) Verdict {
	if v == Maybe {
		return No
	}
	return v
}

// IsName reports whether a name says secret, whatever its value.
func (n *Names) IsName(name string) bool { return n.Judge(name) == Yes }

// Hides reports whether a value is to be hidden because of its name.
func (n *Names) Hides(name, value string) bool {
	verdict := n.Judge(name)
	return verdict == Yes && value != "" || verdict == Maybe && LooksRandom(value)
}

func set(words string) map[string]bool {
	m := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		m[word] = true
	}
	return m
}

var (
	secretWords = set(`passwords pass pwd pw psk secrets credential credentials apikey privatekey privkey secretkey kubeconfig jwt
		dbpass pgpass sshpass adminpass bindpass rootpw bindpw`)
	// secretEndings also catch names written as one word, such as PGPASSWORD.
	secretEndings = []string{"password", "passwd", "passphrase", "secret", "token"}
	// keyKinds are the words that make a following "key" or "tokens" secret; key_pair and public_key are not.
	keyKinds = set(`private priv secret api access encryption signing license licence master auth authorization client account shared preshared tls ssl`)
	// formWords say how the value is written, so the word before them is the one to judge.
	formWords = set(`pem openssh pkcs base b json yaml wo hash hashed value string data content contents raw plain plaintext encoded`)
	// unsureWords name a secret in one schema and a setting in the next.
	unsureWords = set(`tokens authorization auth`)
	// pointerWords end the names of what only points to a secret. Such values look random too.
	pointerWords = set(`id ids name names file path arn version`)
)

// judge goes by the last word. A secret's word further left, as in password_prod or token_policies, leaves it to the value.
func judge(words []string) Verdict {
	last := len(words) - 1
	for last > 0 && formWords[words[last]] {
		last--
	}
	switch {
	case last < 0:
		return No
	case saysSecret(words, last):
		return Yes
	case pointerWords[words[last]] && (last == 0 || words[last-1] != "secret" || words[last] != "id"): // Vault's secret_id is one
		return No
	case unsureWords[words[last]], words[last] == "connection" && last+1 < len(words) && words[last+1] == "string":
		return Maybe
	}
	for i := range words {
		if saysSecret(words, i) {
			return Maybe
		}
	}
	return No
}

func saysSecret(words []string, i int) bool {
	word := words[i]
	return secretWords[word] || i > 0 && (word == "key" || word == "keys" || word == "tokens") && keyKinds[words[i-1]] ||
		slices.ContainsFunc(secretEndings, func(end string) bool { return strings.HasSuffix(word, end) })
}

var (
	plainWord = regexp.MustCompile(`^(?:[A-Za-z][a-z]{0,11}|[A-Z]{1,12}(?:_[A-Z]{1,12})*|[a-z]{1,12}(?:_[a-z]{1,12})+)$`)
	location  = regexp.MustCompile(`^(?:[a-z0-9+]+://|arn:|/|\./|projects/)`)
	// mixed is letters and digits in one word, a symbol, or a capital inside a long word.
	mixed = regexp.MustCompile(`[A-Za-z]{3}[0-9]|[0-9][A-Za-z]{3}|[A-Za-z][0-9]+[A-Za-z]+[0-9]|[A-Za-z]{2}[0-9]+[A-Za-z]|[!#%&*+=?^~]|(?:[a-z][A-Z]{2}.*){2}`)
)

// isPlainWord reports whether a value reads like a setting: "required", "Allow" or "AWS_IAM".
func isPlainWord(value string) bool { return plainWord.MatchString(value) }

// LooksRandom reports whether a value looks more like a password or a token than like a word, a name or a location.
func LooksRandom(value string) bool {
	const shortestRandom = 7
	return len(value) >= shortestRandom && !strings.ContainsAny(value, " \n") && !location.MatchString(value) && mixed.MatchString(value)
}

// words splits snake_case, kebab-case and camelCase into lower-case words.
func words(name string) []string {
	var spaced strings.Builder
	runes := []rune(name)
	for i, r := range runes {
		// A word starts at the P of dbPassword, and of SSHPrivateKey.
		if i > 0 && unicode.IsUpper(r) && (unicode.IsLower(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1])) {
			spaced.WriteByte(' ')
		}
		if !unicode.IsLetter(r) {
			r = ' '
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	return strings.Fields(spaced.String())
}
