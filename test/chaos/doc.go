// Package chaos checks holdfast's named guarantees under faults.
//
// Three replicas of the built binary run on a three-node NATS cluster, all as
// processes on loopback. Clients of both eras call them while servers, replicas
// and NATS nodes are killed, frozen and cut off. What each client saw is then
// compared with the ledger that the servers wrote themselves.
//
//	go test ./test/chaos                                            # about 20 s of faults
//	go test ./test/chaos -v -timeout 30m -calls 100000 -faults 200  # a long run
//	go test ./test/chaos -v -run Mutant -mutants                    # shows that it can fail
//
// -seed fixes the calls and the order of the faults, but not how they
// interleave. With -artifacts, the history and the logs of a run are kept.
package chaos
