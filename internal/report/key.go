package report

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// Key keys the hashes of a review. Records are public, and a reader could try passwords against plain
// hashes. The zero Key makes hashes that no record may hold.
type Key struct{ bytes []byte }

// NewKey derives the key from the plan token, which the job that plans and the job that applies both have.
func NewKey(planToken string) Key {
	if planToken == "" {
		return Key{}
	}
	derived := Key{[]byte(planToken)}.Sum([]byte("tofubot review key"))
	return Key{derived[:]}
}

// Sum returns the keyed hash of data.
func (k Key) Sum(data []byte) Digest {
	h := hmac.New(sha256.New, k.bytes)
	h.Write(data)
	return Digest(h.Sum(nil))
}

// ID tells keys apart, and is empty for the zero Key.
func (k Key) ID() string {
	if k.bytes == nil {
		return ""
	}
	id := k.Sum([]byte("id"))
	return hex.EncodeToString(id[:4])
}
