package apis

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"runtime/debug"
	"runtime/pprof"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/inspect"
	"github.com/klamm-io/klamm/internal/logging"
	"github.com/klamm-io/klamm/internal/wire"
)

// Diagnostics is what a node shows of itself in an incident. Its roles share one.
type Diagnostics struct {
	Requests *RequestLog
	Levels   *logging.Levels
	// Tail is the last of the log, without what config providers gave.
	Tail func() string
	// WriteMetrics leaves out the topics, groups and transactional ids that are not visible.
	WriteMetrics func(w io.Writer, visible func(kmsg.ACLResourceType, string) bool)
}

type describeCluster = func(context.Context, wire.Caller, *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse

// inspecting adds to DescribeCluster the questions of package inspect.
func (s *Server) inspecting(next describeCluster) describeCluster {
	return func(ctx context.Context, caller wire.Caller, request *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
		response := next(ctx, caller, request)
		if part, asked := inspect.Asked(request); asked && response.ErrorCode == 0 {
			response.ErrorCode, response.ErrorMessage = wire.Status(s.inspect(ctx, caller, part, response))
		}
		return response
	}
}

// inspect keeps to administrators what may name any topic or group, or costs the broker time.
func (s *Server) inspect(ctx context.Context, caller wire.Caller, part inspect.Part, response *kmsg.DescribeClusterResponse) error {
	needed := kmsg.ACLOperationAlter
	if part == inspect.Open || part == inspect.Metrics || part == inspect.Damage {
		needed = kmsg.ACLOperationDescribe
	}
	if !caller.Allows(ctx, needed, kmsg.ACLResourceTypeCluster, auth.ClusterName) {
		return wire.Errorf(kerr.ClusterAuthorizationFailed, "Not authorized: this needs %s on the cluster.", needed)
	}
	if part != inspect.CPU { // Go allows only one of those at a time
		if err := s.replies.listing.take(ctx); err != nil {
			return err
		}
		defer s.replies.listing.end()
	}
	return inspect.Answer(response, func(w io.Writer) error { return s.writePart(ctx, caller, part, w) })
}

func (s *Server) writePart(ctx context.Context, caller wire.Caller, part inspect.Part, w io.Writer) (err error) {
	switch part {
	case inspect.Open:
		err = json.NewEncoder(w).Encode(s.census.take())
	case inspect.Metrics:
		s.diagnostics.WriteMetrics(w, func(on kmsg.ACLResourceType, name string) bool {
			return caller.Could(ctx, kmsg.ACLOperationDescribe, on, name)
		})
	case inspect.Damage: // like DescribeLogDirs, it names partitions to whoever may describe the cluster
		damaged := []inspect.Damaged{}
		if s.role == onBroker {
			damaged = s.replicas.Damaged()
		}
		err = json.NewEncoder(w).Encode(damaged)
	case inspect.Log:
		_, err = io.WriteString(w, s.diagnostics.Tail())
	case inspect.Build:
		if build, known := debug.ReadBuildInfo(); known {
			fmt.Fprint(w, build)
		}
	case inspect.Goroutines: // the longer form shows arguments, which may be pieces of a key
		err = pprof.Lookup("goroutine").WriteTo(w, 1)
	case inspect.Heap: // sizes by call site, and no content
		err = pprof.Lookup("heap").WriteTo(w, 0)
	case inspect.CPU:
		if pprof.StartCPUProfile(w) != nil {
			return wire.Errorf(kerr.InvalidRequest, "Another profile of the CPU is being taken; try again when it is done.")
		}
		await.Sleep(ctx, inspect.CPUTime)
		pprof.StopCPUProfile()
	default:
		err = wire.Errorf(kerr.InvalidRequest, "This release cannot tell that of itself.")
	}
	return err
}
