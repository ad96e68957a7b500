package cluster

import (
	"testing"
	"time"
)

func TestABurstOfKillsCannotBeCounted(t *testing.T) {
	for apart, mayMissKills := range map[time.Duration]bool{100 * time.Millisecond: true, time.Second: false} {
		var n nodeState
		for range 12 {
			n.lastSeen += apart
			n.addKills([]string{"/kubepods/a"})
		}
		if n.mayMissKills != mayMissKills {
			t.Errorf("kills %v apart: mayMissKills is %t", apart, n.mayMissKills)
		}
	}
}
