package planner

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestALongJobSaysHowFarItIsEveryHalfMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var said []string
		b := newBoard([]string{"app", "db", "net"}, func(line string) { said = append(said, line) })
		b.set("net", "planning")
		time.Sleep(29 * time.Second)
		b.set("net", done)
		b.set("db", "applying")
		time.Sleep(29 * time.Second)
		b.stop()
		want := []string{"Progress: 0 done; 1 running (net planning); 2 waiting (app, db)", "Progress: 1 done (net); 1 running (db applying); 1 waiting (app)"}
		if !slices.Equal(said, want) {
			t.Errorf("got %q", said)
		}
	})
}
