package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
)

// rememberFor is how long an answer is used. It is short so that an upgrade seldom comes between two runs that share
// one.
const rememberFor = 10 * time.Minute

// recallInfo sets the engine's Info from a recent run's answer, and asks again in the background. podman runs the
// package manager to answer, which takes longer than a container does. Confirm compares the two answers.
func (e *Engine) recallInfo(ctx context.Context, c *cache.Cache) error {
	// A reboot or a swapon would change the answer. If these files cannot be read, Confirm still notices that.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	swaps, _ := os.ReadFile("/proc/swaps")
	key := cache.Key(e.Address, string(boot), strconv.Itoa(bytes.Count(swaps, []byte("\n"))))
	name, asked := "podman-info-"+key, false
	file := filepath.Join(c.Path(cache.Programs, name), "info.json")
	if stat, err := os.Stat(file); err == nil && time.Since(stat.ModTime()) > rememberFor {
		c.Invalidate(cache.Programs, name)
	}
	_, err := c.Ensure(ctx, cache.Programs, name, func(string) (err error) {
		asked = true
		if e.Info, err = e.driver.info(ctx); err != nil {
			return err
		}
		data, err := json.Marshal(e.Info)
		return errors.Join(err, os.WriteFile(file, data, 0o666))
	})
	if asked || err != nil {
		return err
	}
	// The caller may complete e.Info, so the comparison needs a copy of its own.
	var recalled Info
	data, err := os.ReadFile(file)
	if errors.Join(err, json.Unmarshal(data, &recalled), json.Unmarshal(data, &e.Info)) != nil {
		e.Info, err = e.driver.info(ctx) // another run has just replaced the entry
		return err
	}
	e.confirm = sync.OnceValue(func() error {
		ctx, cancel := e.withCallTimeout(context.WithoutCancel(ctx))
		defer cancel()
		current, err := e.driver.info(ctx)
		if err == nil && !reflect.DeepEqual(current, recalled) {
			c.Invalidate(cache.Programs, name)
			return errors.New("podman or its host has changed in the last minutes, and this run was planned for the " +
				"old one; run it again")
		}
		return err
	})
	go func() { _ = e.confirm() }() // Confirm returns the error
	return nil
}

// Confirm returns an error unless Info is what the engine says now. Call it before anything that depends on Info is
// reported.
func (e *Engine) Confirm() error {
	if e.confirm == nil {
		return nil
	}
	return e.confirm()
}
