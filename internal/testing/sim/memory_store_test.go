package sim

import (
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/testing/contract"
)

func TestTheSimulatedStoreKeepsTheContract(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &memory{states: map[string]Things{}, locks: map[string]*backend.Lock{}, ledgers: map[string]backend.Object{}}
		contract.Store(t, store{&run{memory: m}}, store{&run{memory: m}})
		contract.State(t, state{run: &run{memory: m}, key: "a"}, contract.Tool{
			File: func(_ int, names ...string) []byte {
				things := Things{}
				for _, name := range names {
					things[name] = "1"
				}
				data, _ := json.Marshal(things)
				return data
			},
			Write: func(data []byte) {
				var things Things
				_ = json.Unmarshal(data, &things)
				m.states["a"] = things
			},
			Lock: func(id string) { m.locks["a"] = &backend.Lock{ID: id, Who: "ana", Created: time.Now()} },
		})
	})
}
