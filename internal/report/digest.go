package report

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

// Digest is the hash of a change, or a sum of such hashes modulo 2^256. Sums do not depend on
// order, so the digests of two independent plans add up to the digest of both together.
type Digest [sha256.Size]byte

// Add returns the sum of two digests.
func (d Digest) Add(other Digest) Digest {
	carry := 0
	for i := len(d) - 1; i >= 0; i-- {
		carry += int(d[i]) + int(other[i])
		d[i] = byte(carry & 0xff)
		carry >>= 8
	}
	return d
}

// Less returns the digest that other adds up to d with.
func (d Digest) Less(other Digest) Digest {
	for i := range other {
		other[i] = ^other[i]
	}
	return d.Add(other).Add(Digest{sha256.Size - 1: 1})
}

// Short is enough of the digest to tell a new change from a known one. It authorises nothing.
func (d Digest) Short() string { return hex.EncodeToString(d[:4]) }

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// MarshalText writes the digest in hexadecimal.
func (d Digest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (d *Digest) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(d)) {
		return fmt.Errorf("a digest has %d characters, not %d", hex.EncodedLen(len(d)), len(text))
	}
	_, err := hex.Decode(d[:], text)
	return err
}

// ID derives a short, stable name from its parts.
func ID(parts ...string) string {
	var joined []byte
	for _, part := range parts {
		joined = binary.AppendUvarint(joined, uint64(len(part)))
		joined = append(joined, part...)
	}
	sum := sha256.Sum256(joined)
	return hex.EncodeToString(sum[:12])
}
