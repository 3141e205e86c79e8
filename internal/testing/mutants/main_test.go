package main

import (
	"os"
	"testing"
)

func TestEveryMutantStillFitsTheSource(t *testing.T) {
	mutants, err := chosen(nil)
	if err != nil || len(mutants) < 30 {
		t.Fatalf("got %d mutants, %v", len(mutants), err)
	}
	for _, m := range mutants {
		source, err := os.ReadFile("../../../" + m.File)
		if err == nil {
			_, err = m.mutate(source)
		}
		if err != nil {
			t.Error(err)
		}
	}
}
