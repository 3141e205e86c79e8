package backend

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// StateFile is what tofubot reads of a state.
type StateFile struct {
	Version   int
	Serial    uint64
	Lineage   string
	Encrypted string `json:"encrypted_data"`
	Outputs   map[string]struct {
		Value     json.RawMessage
		Sensitive bool
	}
	Resources []struct {
		Module, Mode, Type, Name string
		Instances                []struct {
			Index json.RawMessage `json:"index_key"`
		}
	}
}

// ErrNotState leaves out the decoder's own error, which can quote the state.
var ErrNotState = errors.New("not a whole state file of format 4")

// ErrUnencrypted is the error for an upload that would undo a state's encryption.
var ErrUnencrypted = errors.New("the rescued state is not encrypted, and the stored one is")

// ParseState refuses a file that is cut short, as a full disk leaves it.
func ParseState(data []byte) (StateFile, error) {
	var file StateFile
	if json.Unmarshal(data, &file) != nil || file.Version != 4 && file.Encrypted == "" {
		return file, ErrNotState
	}
	return file, nil
}

// Addresses lists the managed resources, in order.
func (f StateFile) Addresses() (addresses []string) {
	for _, resource := range f.Resources {
		if resource.Mode != "managed" {
			continue
		}
		address := resource.Type + "." + resource.Name
		if resource.Module != "" {
			address = resource.Module + "." + address
		}
		for _, instance := range resource.Instances {
			if instance.Index == nil {
				addresses = append(addresses, address)
			} else {
				addresses = append(addresses, address+"["+string(instance.Index)+"]")
			}
		}
	}
	slices.Sort(addresses)
	// A deposed object repeats its address.
	return slices.Compact(addresses)
}

// ContentsOf tells what the state with a name manages. To the tool, no data and no state are the same.
func ContentsOf(name string, data []byte) (Contents, error) {
	if len(data) == 0 {
		return Contents{}, nil
	}
	file, err := ParseState(data)
	if err != nil {
		return Contents{}, fmt.Errorf("read %s: %w", name, err)
	}
	return Contents{Exists: true, Encrypted: file.Encrypted != "", Addresses: file.Addresses()}, nil
}

// SensitiveOutputs returns the values of a state's sensitive outputs. An encrypted state is an error.
func SensitiveOutputs(data []byte) (map[string]any, error) {
	file, err := ParseState(data)
	if err != nil || file.Encrypted != "" {
		return nil, ErrNotState
	}
	values := map[string]any{}
	for name, output := range file.Outputs {
		var value any
		if output.Sensitive && json.Unmarshal(output.Value, &value) == nil {
			values[name] = value
		}
	}
	return values, nil
}
