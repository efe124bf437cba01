package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// producerIDMillis is well within the time that producers wait for a reply.
const producerIDMillis = 5000

// InitProducerID serves versions 0 to 5. From v3 a producer may name its current id and epoch; one without a
// transactional id gets a new id all the same, as in Kafka.
func (h *Handlers) InitProducerID(
	ctx context.Context, caller Caller, request *kmsg.InitProducerIDRequest,
) *kmsg.InitProducerIDResponse {
	refuse := func(code *kerr.Error) *kmsg.InitProducerIDResponse {
		return &kmsg.InitProducerIDResponse{
			Version: request.Version, ErrorCode: code.Code, ProducerID: -1, ProducerEpoch: -1,
		}
	}
	switch {
	case request.Version >= 3 && (request.ProducerID == -1) != (request.ProducerEpoch == -1):
		return refuse(kerr.InvalidRequest)
	case request.TransactionalID != nil && *request.TransactionalID == "":
		return refuse(kerr.InvalidRequest)
	case request.TransactionalID != nil && h.requireCoordinatorLevel(ctx, "transactions") != nil:
		return refuse(kerr.CoordinatorNotAvailable) // FindCoordinator, which comes next, can say why.
	case request.TransactionalID != nil:
		return h.InitTransactions(ctx, caller, request)
	}
	ctx, cancel := withTimeout(ctx, producerIDMillis)
	defer cancel()
	id, err := h.ProducerIDs(ctx)
	if err != nil {
		// Producers retry on this code, whereas some take a timeout for fatal.
		return refuse(kerr.CoordinatorLoadInProgress)
	}
	return &kmsg.InitProducerIDResponse{Version: request.Version, ProducerID: id}
}
