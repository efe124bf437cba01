package apis

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord/queues"
	"github.com/klamm-io/klamm/internal/meta"
)

// polling is a ShareFetch that has found nothing yet. It holds no goroutine until its next attempt.
type polling struct {
	fetch    *queues.Fetch
	deadline time.Time
}

func (s *session) shareClient() *queues.Client {
	if s.shares == nil {
		s.shares = s.server.queues.NewClient(s.conn.Wake)
	}
	return s.shares
}

// shareFetch: version 2 adds the strict limit on records (KIP-1206) and renewals (KIP-1222).
func (s *session) shareFetch(request *kmsg.ShareFetchRequest) kmsg.Response {
	room := s.meter.ReplyBytes(int64(min(request.MaxBytes, s.server.view.Settings().Broker.MaxFetchBytes)))
	reply, fetch := s.shareClient().Fetch(s.server.stopping, s.caller, request, room)
	if fetch == nil {
		return s.shareFetchResponse(reply)
	}
	return s.attempt(&polling{fetch, s.call.began.Add(time.Duration(request.MaxWaitMillis) * time.Millisecond)})
}

func (s *session) attempt(p *polling) kmsg.Response {
	if reply := p.fetch.Attempt(s.server.stopping, !time.Now().Before(p.deadline)); reply != nil {
		return s.shareFetchResponse(reply)
	}
	s.call.polling = p
	s.call.dropFrame()
	return nil
}

func (s *session) advancePolling(p *polling, now time.Time) {
	if !s.shares.Woken() && now.Before(p.deadline) {
		s.conn.WakeBy(now, p.deadline)
		return
	}
	s.offload(s.call.request, func() (kmsg.Response, error) {
		began := time.Now()
		response := s.attempt(p)
		s.throttle(response, time.Since(began))
		return response, nil
	})
}

func (s *session) chargeFetched(bytes int64) {
	if s.meter.Active() {
		s.meter.ChargeBytes(meta.ConsumerByteRate, int(bytes), time.Now())
	}
}
