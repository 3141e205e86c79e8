package s3

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/backend"
)

type stateFile struct {
	Version   int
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

// The decoder's own error is left out, since it can quote the state.
var errNotState = errors.New("not a whole state file of format 4")

func parseState(data []byte) (stateFile, error) {
	var file stateFile
	if json.Unmarshal(data, &file) != nil || file.Version != 4 && file.Encrypted == "" {
		return file, errNotState
	}
	return file, nil
}

// Resources tells what the state at key manages. A state that cannot be read is an error, and
// never an empty one.
func (s *Store) Resources(ctx context.Context, key string) (backend.Contents, error) {
	object, err := s.readState(ctx, key)
	if len(object.Data) == 0 {
		return backend.Contents{}, err
	}
	file, err := parseState(object.Data)
	if err != nil {
		return backend.Contents{}, s.explain("read", key, err)
	}
	var addresses []string
	for _, resource := range file.Resources {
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
	return backend.Contents{Exists: true, Encrypted: file.Encrypted != "", Addresses: slices.Compact(addresses)}, nil
}

// SensitiveOutputs returns the values of a state's sensitive outputs. An encrypted state is an error.
func SensitiveOutputs(data []byte) (map[string]any, error) {
	file, err := parseState(data)
	if err != nil || file.Encrypted != "" {
		return nil, errNotState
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

// readState gives no data for a missing object: to the tool, that and an empty one are the same.
func (s *Store) readState(ctx context.Context, key string) (Object, error) {
	object, err := s.Read(ctx, key)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return object, err
}
