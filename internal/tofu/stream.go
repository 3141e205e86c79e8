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
	Action  string  `json:"action"`
	Output  string  `json:"output"`
	Seconds float64 `json:"elapsed_seconds"`
}

// stream reads one command's output. terraform-exec writes to it a line at a time.
type stream struct {
	// each is given every message, where more than diagnostics is wanted.
	each        func(*message)
	diagnostics []*message
	stderr      bytes.Buffer
	// acknowledged is closed when the tool says that it was interrupted.
	acknowledged chan struct{}
	interrupted  bool
}

func newStream(each func(*message)) *stream {
	return &stream{each: each, acknowledged: make(chan struct{})}
}

// Write drops what is not JSON: a wrapper's chatter, or the rest of a state dumped as text.
func (s *stream) Write(line []byte) (int, error) {
	// A large plan logs thousands of lines that say nothing which its JSON does not.
	if s.each == nil && bytes.HasPrefix(line, []byte(`{"@level":"info"`)) && !bytes.Contains(line, []byte(interruptReceived)) {
		return len(line), nil
	}
	var m message
	if json.Unmarshal(line, &m) != nil {
		return len(line), nil // an error would close the pipe on the tool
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
	return len(line), nil
}

const interruptReceived = "Interrupt received"
