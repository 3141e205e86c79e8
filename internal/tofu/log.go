package tofu

import (
	"os"
	"path/filepath"
	"strings"
)

const logFile = "log"

// logPath is where the tool writes what TF_LOG asks for. What is meant for the job's output goes to a
// private file, so that it can be masked and stays out of the errors that are posted.
func (s *Session) logPath() string {
	switch path := s.Getenv("TF_LOG_PATH"); {
	case path == "", path != os.DevNull && (strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/")):
		return s.file(logFile)
	case filepath.IsAbs(path):
		return path
	default:
		return filepath.Join(s.runner.tree.source, s.stack.Dir, path)
	}
}

// TakeLog returns what the tool has logged for the job's output since the last call.
func (s *Session) TakeLog() string {
	log, _ := os.ReadFile(s.file(logFile)) // there is none before the first command
	_ = os.Remove(s.file(logFile))
	return string(log)
}
