export type { CommandMatch, LoggedCommand } from './commands.js'
export type { Directives, RestartOptions } from './engine-node.js'
export type { ConnectionFaults, Direction, Faults, Held } from './faults.js'
export { createTestKit, type TestApp, type TestClient, type TestKit, type TestKitOptions } from './kit.js'
export type { ProcessControls, TrafficControls } from './participants.js'
export { type FaultProxy, startProxy } from './proxy.js'
export type { TestClock } from './test-clock.js'
export {
  type ClusterKitOptions,
  startCluster,
  type TestCluster,
  type TestClusterNode,
} from './topology/cluster.js'
export { startNodes, type TestNodes } from './topology/independent.js'
export type { TestNode } from './topology/node.js'
export {
  type SentinelGroupOptions,
  startSentinelGroup,
  type TestSentinelGroup,
} from './topology/sentinel-group.js'
export type { Users } from './users.js'
export type { Topology, TopologyOptions } from './topology/site.js'
