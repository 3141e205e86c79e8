package secret

import (
	"slices"
	"strings"
	"unicode"
)

func set(words string) map[string]bool {
	m := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		m[word] = true
	}
	return m
}

var (
	secretWords = set(`password passwords passwd pass passphrase pwd pw psk secret secrets token tokens
		credential credentials apikey privatekey privkey secretkey kubeconfig authorization jwt
		dbpass pgpass sshpass adminpass rootpw bindpw`)
	// secretEndings catch names written as one word, such as PGPASSWORD.
	secretEndings = []string{"password", "passwd", "passphrase", "secret", "token"}
	// keyKinds are the words that make a following "key" secret; key_pair and public_key are not.
	keyKinds = set(`private priv secret api access encryption signing license licence master auth client account shared tls ssl`)
	// aboutSecret are last words of names that describe a secret and do not hold one.
	aboutSecret = set(`id ids name names file files filename path dir url uri endpoint arn ref refs length size count
		version type kind format algorithm enabled required policy ttl lifetime timeout days at expiry expiration
		method mode validation authentication description fingerprint through ms`)
	// commonWords are values that turn up in every plan. As secrets they are masked only where they are given.
	commonWords = set(`admin administrator root user test demo guest default true false null none password secret token
		changeme example public private internal localhost ubuntu debian centos fedora core openstack terraform
		staging production prod main master latest enabled disabled active postgres mysql`)
)

// IsName reports whether a variable, field or attribute of this name holds a secret.
func (m *Masker) IsName(name string) bool {
	if known, ok := m.rules.verdicts.Load(name); ok {
		return known == true
	}
	lower := strings.ToLower(name)
	verdict := !m.rules.exempt.Match(lower) && (m.rules.names.Match(lower) || soundsSecret(words(name)))
	m.rules.verdicts.Store(name, verdict)
	return verdict
}

func soundsSecret(words []string) bool {
	if len(words) == 0 {
		return false
	}
	last := len(words) - 1
	if aboutSecret[words[last]] && (last == 0 || words[last-1] != "secret" || words[last] != "id") { // Vault's secret_id is one
		return false
	}
	for i, word := range words {
		if secretWords[word] || i > 0 && (word == "key" || word == "keys") && keyKinds[words[i-1]] ||
			slices.ContainsFunc(secretEndings, func(end string) bool { return strings.HasSuffix(word, end) }) {
			return true
		}
	}
	return false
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
