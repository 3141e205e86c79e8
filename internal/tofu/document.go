package tofu

import (
	"bytes"
	"io"
	"os"
)

// Document is the private file that holds a plan's JSON, or "". It can be far larger than what is needed of it.
type Document string

// Open reads it.
func (d Document) Open() (*os.File, error) { return os.Open(string(d)) }

// Bytes reads all of it.
func (d Document) Bytes() ([]byte, error) { return os.ReadFile(string(d)) }

const documentStart = `{"format_version"`

// documentLine passes on the one line that is the document, and not what a wrapper, or a warning about the
// CLI configuration, prints around it.
type documentLine struct {
	to io.Writer
	// start is the beginning of the line, while that does not yet tell. other is what is not the document.
	start, other    []byte
	passing, passed bool
	skipping        bool
}

func (d *documentLine) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		ends := bytes.HasSuffix(piece, []byte("\n"))
		if !d.passing && !d.skipping {
			if d.start = append(d.start, piece...); len(d.start) < len(documentStart) && !ends {
				continue
			}
			piece, d.start = d.start, nil
			d.passing = !d.passed && bytes.HasPrefix(piece, []byte(documentStart))
			d.passed, d.skipping = d.passed || d.passing, !d.passing
		}
		if !d.passing {
			d.other = append(d.other, piece...)
		} else if _, err := d.to.Write(piece); err != nil {
			return 0, err
		}
		if ends {
			d.passing, d.skipping = false, false
		}
	}
	return len(data), nil
}

// close passes on all that was printed if no line was the document: a wrapper may have formatted it.
func (d *documentLine) close() (err error) {
	if !d.passed {
		_, err = d.to.Write(append(d.other, d.start...))
	}
	return err
}
