// Package peer carries the calls that one role of a cluster makes to another: directly within a process, and as frames
// of JSON over a socket otherwise.
//
// Every connection begins with the hello of a Host, which names its Purpose. Calls to the active controller are the
// interface Controller, which a Client finds and ServeControl answers. Calls between brokers are the BrokerMethod
// constants, on a Switchboard. RaftTransport carries the quorum's messages, and a Lobby the console's guests.
package peer
