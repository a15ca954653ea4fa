package sandbox

import (
	"sync"
	"time"
)

// timers runs functions later, with no goroutine while they wait, until it is stopped.
type timers struct {
	mu      sync.Mutex
	waiting map[*time.Timer]struct{}
	running sync.WaitGroup
	stopped bool
}

func (t *timers) after(d time.Duration, fn func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped {
		return
	}
	if t.waiting == nil {
		t.waiting = map[*time.Timer]struct{}{}
	}
	t.running.Add(1)
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		defer t.running.Done()
		t.mu.Lock()
		delete(t.waiting, timer)
		t.mu.Unlock()
		fn()
	})
	t.waiting[timer] = struct{}{}
}

// stop drops the functions that are waiting and waits for those that have begun.
func (t *timers) stop() {
	t.mu.Lock()
	t.stopped = true
	for timer := range t.waiting {
		if timer.Stop() {
			t.running.Done()
		}
	}
	clear(t.waiting)
	t.mu.Unlock()
	t.running.Wait()
}
