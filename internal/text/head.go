package text

import "bytes"

const maxHead = 1 << 20

// Head keeps the whole lines at the start of an output. A line cut short could end in half a secret.
type Head struct {
	kept []byte
	cut  bool
}

func (h *Head) Write(data []byte) (int, error) {
	if h.cut {
		return len(data), nil
	}
	if h.kept = append(h.kept, data...); len(h.kept) > maxHead {
		h.kept, h.cut = h.kept[:bytes.LastIndexByte(h.kept, '\n')+1], true
	}
	return len(data), nil
}

func (h *Head) String() string {
	if h.cut {
		return string(h.kept) + "[the rest is left out]"
	}
	return string(h.kept)
}
