package change

import (
	"strings"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

// collectChecksums adds the sums that a secret goes into, and the sums of the texts that hold one.
func (r *Reading) collectChecksums() {
	holdsSecret := r.flow.tracer(func(n node) string {
		if name, is := strings.CutPrefix(n.block, "var."); is && r.inputs.origins[name].Kind != 0 || r.secretStates[n.block] {
			return n.block
		}
		return ""
	}, false)
	sumsSecret := r.flow.tracer(func(n node) string {
		for _, source := range r.flow.hashed[n] {
			if holdsSecret(source) != nil {
				return n.block
			}
		}
		return ""
	}, false)
	anySum := false
	for _, s := range r.subjects {
		for _, name := range s.attributes() {
			n := node{s.block, name}
			for _, value := range []any{attribute(s.Change.Before, name), attribute(s.Change.After, name)} {
				secret.EachLeaf(value, func(leaf string) {
					for _, sum := range secret.Checksums(leaf) {
						// Some providers store an attribute as its sum, and a module from elsewhere may make one.
						if anySum = true; sumsSecret(n) != nil || isText(value, sum) && holdsSecret(n) != nil {
							r.Secrets.Add(sum, known)
						}
					}
				})
			}
		}
	}
	for _, s := range r.subjects {
		if anySum {
			r.addChecksums(s.Change.Before, secret.Known)
			r.addChecksums(s.Change.After, secret.Given)
		}
	}
}

func (o Options) addChecksums(value any, most secret.Kind) {
	secret.EachLeaf(value, func(leaf string) {
		spans := o.Secrets.Find(leaf)
		if len(spans) == 0 || len(secret.Checksums(leaf)) == 1 && secret.Checksums(leaf)[0] == leaf {
			return
		}
		origin := secret.Origin{Kind: max(secret.Known, min(o.Secrets.Strongest(leaf).Kind, most))}
		o.Secrets.AddChecksums(leaf, origin)
		if text, _, ok := secret.Decode(leaf); ok {
			o.Secrets.AddChecksums(text, origin)
		}
	})
}

func isText(value any, text string) bool {
	s, ok := value.(string)
	return ok && s == text
}
