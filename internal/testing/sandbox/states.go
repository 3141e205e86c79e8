package sandbox

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/ledger"
)

// These read the store directly, past its faults and its log, and with no code of the bot's.

// Key is where the bot keeps a stack's state unless it is told otherwise.
func Key(environment, stack string) string { return path.Join(environment, stack, "terraform.tfstate") }

// LedgerKey is where the bot keeps an environment's ledger.
func LedgerKey(environment string) string { return "tofubot/" + environment + "/ledger.json" }

// State is a stack's state. It is empty where there is none.
type State struct {
	Serial    int
	Outputs   map[string]struct{ Value any }
	Resources map[string]map[string]any `json:"-"` // the attributes of managed resources, by address
}

// Addresses lists the resources in order.
func (st State) Addresses() []string { return slices.Sorted(maps.Keys(st.Resources)) }

// Input is the input of terraform_data.NAME, or nil.
func (st State) Input(name string) any {
	input, _ := st.Resources["terraform_data."+name]["input"].(map[string]any)
	return input["value"]
}

// State is a stack's state in Staging.
func (s *Sandbox) State(stack string) State { return s.StateAt(Key(Staging, stack)) }

// StateAt is the state under any key.
func (s *Sandbox) StateAt(key string) State {
	st, _ := s.readState(key)
	return st
}

// EditState changes attributes, or deletes entries of Resources, as an operator's `state` commands do.
func (s *Sandbox) EditState(key string, edit func(State)) {
	st, file := s.readState(key)
	if file == nil {
		s.fail(fmt.Errorf("no state at %s", key))
	}
	edit(st)
	filterInstances(file, func(address string, _ map[string]any) bool { return st.Resources[address] != nil })
	file["serial"] = st.Serial + 1
	s.putJSON(key, file)
}

// readState gives the whole file too, which shares its attributes with the State.
func (s *Sandbox) readState(key string) (st State, file map[string]any) {
	st.Resources = map[string]map[string]any{}
	s.getJSON(key, &st)
	s.getJSON(key, &file)
	if file["encrypted_data"] != nil {
		s.fail(fmt.Errorf("the state at %s is encrypted", key))
	}
	filterInstances(file, func(address string, attributes map[string]any) bool {
		st.Resources[address] = attributes
		return true
	})
	return st, file
}

func filterInstances(file map[string]any, keep func(address string, attributes map[string]any) bool) {
	resources, _ := file["resources"].([]any)
	for _, item := range resources {
		resource := item.(map[string]any)
		if resource["mode"] != "managed" {
			continue
		}
		resource["instances"] = slices.DeleteFunc(resource["instances"].([]any), func(item any) bool {
			instance := item.(map[string]any)
			address := fmt.Sprint(resource["type"], ".", resource["name"])
			if module, ok := resource["module"].(string); ok {
				address = module + "." + address
			}
			if index, ok := instance["index_key"]; ok {
				address += fmt.Sprintf("[%#v]", index)
			}
			return !keep(address, instance["attributes"].(map[string]any))
		})
	}
}

// Locked reports whether the tool's lock lies beside the state at key.
func (s *Sandbox) Locked(key string) bool { return s.S3.Get(key+".tflock") != nil }

// Lock locks the state at key as an operator's tool would. Delete key + ".tflock" to free it.
func (s *Sandbox) Lock(key, who string) {
	s.putJSON(key+".tflock", backend.Lock{ID: "7d1f0c52-0000-4000-8000-000000000001", Who: who, Operation: "OperationTypeApply", Created: time.Now()})
}

// Ledger is the ledger of Staging.
func (s *Sandbox) Ledger() ledger.Ledger { return s.LedgerOf(Staging) }

// LedgerOf is an environment's ledger. Where there is none, its Format is 0.
func (s *Sandbox) LedgerOf(environment string) (l ledger.Ledger) {
	s.getJSON(LedgerKey(environment), &l)
	return l
}

func (s *Sandbox) getJSON(key string, value any) {
	if data := s.S3.Get(key); len(data) > 0 {
		s.check(json.Unmarshal(data, value))
	}
}

func (s *Sandbox) putJSON(key string, value any) {
	data, err := json.Marshal(value)
	s.check(err)
	s.S3.Put(key, data)
}
