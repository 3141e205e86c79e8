package tofu

import (
	"bytes"
	"encoding/json"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// message is one line of the tool's JSON log.
type message struct {
	Type       string `json:"type"`
	Level      string `json:"@level"`
	Text       string `json:"@message"`
	Diagnostic *struct {
		tfjson.Diagnostic
		Address string `json:"address"`
	} `json:"diagnostic"`
	Hook   step            `json:"hook"`
	Change step            `json:"change"`
	State  json.RawMessage `json:"state"`
}

type step struct {
	Resource struct {
		Address string `json:"addr"`
	} `json:"resource"`
	Action  action  `json:"action"`
	Message string  `json:"message"`
	Output  string  `json:"output"`
	Seconds float64 `json:"elapsed_seconds"`
}

// action is what is done to a resource, or else the action block that Terraform invokes.
type action struct{ verb, address string }

func (a *action) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &a.verb) == nil {
		return nil
	}
	return json.Unmarshal(data, &struct {
		Address *string `json:"addr"`
	}{&a.address})
}

// stream reads one command's output.
type stream struct {
	// each is given every message, where more than diagnostics is wanted.
	each        func(*message)
	diagnostics []*message
	stderr      bytes.Buffer
	// partial is the start of a line whose end is still to come.
	partial []byte
	// acknowledged is closed when the tool says that it was interrupted.
	acknowledged chan struct{}
	interrupted  bool
}

func newStream(each func(*message)) *stream {
	return &stream{each: each, acknowledged: make(chan struct{})}
}

// Write never fails, since that would close the pipe on the tool.
func (s *stream) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		if s.partial = append(s.partial, piece...); bytes.HasSuffix(piece, []byte("\n")) {
			s.read(s.partial)
			s.partial = s.partial[:0]
		}
	}
	return len(data), nil
}

// read drops what is not JSON: a wrapper's chatter, or the rest of a state dumped as text.
func (s *stream) read(line []byte) {
	// A large plan logs thousands of lines that say nothing which its JSON does not.
	if s.each == nil && bytes.HasPrefix(line, []byte(`{"@level":"info"`)) && !bytes.Contains(line, []byte(interruptReceived)) {
		return
	}
	var m message
	if json.Unmarshal(line, &m) != nil {
		return
	}
	switch {
	case m.Diagnostic != nil || m.Level == "error":
		s.diagnostics = append(s.diagnostics, &m)
	case !s.interrupted && m.Hook.Resource.Address == "" && strings.HasPrefix(strings.TrimSpace(m.Text), interruptReceived):
		s.interrupted = true
		close(s.acknowledged)
	}
	if s.each != nil {
		s.each(&m)
	}
}

const interruptReceived = "Interrupt received"
