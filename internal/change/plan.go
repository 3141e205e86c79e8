// Package change turns the tool's plan JSON into changes. What is hidden in them, and what their
// hashes compare, are two decisions.
package change

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// The limits on a plan. Past them it is refused, not cut.
const (
	MaxSize    = 512 << 20
	MaxChanges = 100_000
)

// Plan is the part of `show -json` that the bot reads. It holds secrets. tfjson.Plan would not do:
// it has no errored field, and it decodes every value three times over.
type Plan struct {
	FormatVersion string                          `json:"format_version"`
	Variables     map[string]tfjson.PlanVariable  `json:"variables"`
	Resources     []tfjson.ResourceChange         `json:"resource_changes"`
	Drift         []tfjson.ResourceChange         `json:"resource_drift"`
	Deferred      []tfjson.DeferredResourceChange `json:"deferred_changes"`
	Outputs       map[string]tfjson.Change        `json:"output_changes"`
	Invocations   []tfjson.ActionInvocation       `json:"action_invocations"`
	Checks        []tfjson.CheckResultStatic      `json:"checks"`
	Errored       bool                            `json:"errored"`
	PriorState    struct {
		Values struct {
			Root stateModule `json:"root_module"`
		} `json:"values"`
	} `json:"prior_state"`
	Configuration struct {
		Providers map[string]struct {
			Module      string         `json:"module_address"`
			Expressions map[string]any `json:"expressions"`
		} `json:"provider_config"`
		Root *configModule `json:"root_module"`
	} `json:"configuration"`
}

// stateModule leaves values undecoded: only those of data sources are not in resource_changes too.
type stateModule struct {
	Resources []struct {
		Address string          `json:"address"`
		Mode    string          `json:"mode"`
		Type    string          `json:"type"`
		Values  json.RawMessage `json:"values"`
		Marks   json.RawMessage `json:"sensitive_values"`
	} `json:"resources"`
	Children []stateModule `json:"child_modules"`
}

type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

const showCommand = "`tofu show -json PLANFILE > plan.json`"

// envelope is a plan with the members by which other documents are known.
type envelope struct {
	Plan
	PlannedValues, Values, Lineage, Message, Encrypted present
}

// decode takes one member, or one change, at a time, so that the whole text is never in memory.
func (e *envelope) decode(decoder *json.Decoder) error {
	members := map[string]any{"planned_values": &e.PlannedValues, "values": &e.Values, "lineage": &e.Lineage, "@message": &e.Message, "encrypted_data": &e.Encrypted}
	for field, value := range reflect.ValueOf(&e.Plan).Elem().Fields() {
		members[field.Tag.Get("json")] = value.Addr().Interface()
	}
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var name json.Token
		if name, err = decoder.Token(); err != nil {
			break
		}
		switch member := members[fmt.Sprint(name)].(type) {
		case nil:
			err = decoder.Decode(new(present))
		case *[]tfjson.ResourceChange:
			*member, err = decodeChanges(decoder)
		default:
			err = decoder.Decode(member)
		}
	}
	if err == nil {
		_, err = decoder.Token()
	}
	return err
}

func decodeChanges(decoder *json.Decoder) ([]tfjson.ResourceChange, error) {
	start, err := decoder.Token()
	if err != nil || start == nil {
		return nil, err
	} else if start != json.Delim('[') {
		return nil, errors.New("its changes are not a list")
	}
	changes := []tfjson.ResourceChange{}
	for err == nil && decoder.More() {
		changes = append(changes, tfjson.ResourceChange{})
		err = decoder.Decode(&changes[len(changes)-1])
	}
	if err == nil {
		_, err = decoder.Token()
	}
	return changes, err
}

// Parse is ParseFrom for a text.
func Parse(data []byte) (*Plan, error) { return ParseFrom(bytes.NewReader(data)) }

// ParseFrom reads the output of `show -json PLANFILE`. For anything else it says what that is.
func ParseFrom(from io.Reader) (*Plan, error) {
	input := bufio.NewReaderSize(from, 64<<10)
	start, _ := input.Peek(input.Size()) // the decoder meets the same error
	if err := recognise(bytes.TrimSpace(start)); err != nil {
		return nil, err
	}
	var document envelope
	decoder := json.NewDecoder(input)
	decoder.UseNumber()
	err := document.decode(decoder)
	_, end := decoder.Token()
	p := &document.Plan
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return nil, errors.New("the JSON is cut off before its end; write it again with " + showCommand)
	case bool(document.Message):
		return nil, errors.New("this is the log that `plan -json` prints, which holds no values; run `tofu plan -out=PLANFILE`, then " + showCommand)
	case bool(document.Encrypted):
		return nil, errors.New("this is an encrypted plan or state; convert a plan with " + showCommand)
	case bool(document.Lineage || document.Values):
		return nil, errors.New("this is a state, not a plan; run `tofu plan -out=PLANFILE`, then " + showCommand)
	case err != nil:
		return nil, fmt.Errorf("this is not valid plan JSON (%w); write it again with %s", err, showCommand)
	case !errors.Is(end, io.EOF):
		return nil, errors.New("more text follows the plan's JSON; write one plan to a file of its own with " + showCommand)
	case p.FormatVersion == "" || !bool(document.PlannedValues) && p.Resources == nil && p.Outputs == nil && p.Invocations == nil && !p.Errored:
		return nil, errors.New("this JSON is not a plan; run `tofu plan -out=PLANFILE`, then " + showCommand)
	case !strings.HasPrefix(p.FormatVersion, "1."):
		return nil, fmt.Errorf("the plan has format %q, and this tofubot reads 1.x; upgrade the older of tofubot and the tool", p.FormatVersion)
	case len(p.Resources) > MaxChanges:
		return nil, fmt.Errorf("the plan has %d resources, over the limit of %d; split the stack", len(p.Resources), MaxChanges)
	}
	for i := range p.Resources {
		if r := &p.Resources[i]; r.Address == "" || r.Change == nil {
			return nil, fmt.Errorf("entry %d of resource_changes has no address or no change; write the plan again with %s", i+1, showCommand)
		}
	}
	// An ephemeral resource is opened in every run, and is in no state.
	p.Resources = slices.DeleteFunc(p.Resources, func(r tfjson.ResourceChange) bool { return r.Mode == "ephemeral" })
	p.Drift = slices.DeleteFunc(p.Drift, func(r tfjson.ResourceChange) bool { return r.Change == nil })
	return p, nil
}

func recognise(data []byte) error {
	switch {
	case len(data) == 0:
		return errors.New("the input is empty; write a plan's JSON with " + showCommand)
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return errors.New("this is a binary plan file; convert it with " + showCommand)
	case data[0] != '{':
		return errors.New("this is not plan JSON, which starts with {; run `tofu plan -out=PLANFILE`, then " + showCommand)
	}
	return nil
}

// decode reads JSON with its numbers exact. It gives nil for anything but one whole value.
func decode(data []byte) any {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil || len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return nil
	}
	return value
}

// StartsEmpty reports whether the state that was planned against holds no resource.
func (p *Plan) StartsEmpty() bool {
	for i := range p.Resources {
		if r := &p.Resources[i]; r.Mode == tfjson.ManagedResourceMode && r.Change.Before != nil && r.Change.Importing == nil {
			return false
		}
	}
	return len(p.Drift) == 0
}

// HasPriorResources looks past a targeted plan's changes, at the whole state.
func (p *Plan) HasPriorResources() bool { return p.PriorState.Values.Root.hasResources() }

func (m stateModule) hasResources() bool {
	for _, r := range m.Resources {
		if r.Mode == string(tfjson.ManagedResourceMode) {
			return true
		}
	}
	return slices.ContainsFunc(m.Children, stateModule.hasResources)
}

// Uses reports whether the plan or its state has a resource or a data source whose type starts so.
func (p *Plan) Uses(prefix string) bool {
	return p.PriorState.Values.Root.uses(prefix) || slices.ContainsFunc(p.Resources, func(r tfjson.ResourceChange) bool { return strings.HasPrefix(r.Type, prefix) })
}

func (m stateModule) uses(prefix string) bool {
	for _, r := range m.Resources {
		if strings.HasPrefix(r.Type, prefix) {
			return true
		}
	}
	return slices.ContainsFunc(m.Children, func(child stateModule) bool { return child.uses(prefix) })
}

// ChangingProviders returns the addresses of the providers whose resources the plan changes.
func (p *Plan) ChangingProviders() map[string]bool {
	providers := map[string]bool{}
	for i := range p.Resources {
		if r := &p.Resources[i]; !r.Change.Actions.NoOp() || r.Change.Importing != nil {
			providers[r.ProviderName] = true
		}
	}
	return providers
}
