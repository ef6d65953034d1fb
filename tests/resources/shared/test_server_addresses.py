"""A server's addresses, under the names that its template has for its networks."""

from types import SimpleNamespace

from stoker.clouds.compute import Nic
from stoker.resources.machines.model import Connection, Machine
from stoker.resources.nova.server import Server


def test_a_network_has_only_its_own_addresses_whatever_the_order_of_the_interfaces():
    front = Nic(
        port_id="p", network_id="1", network_name="front", mac_address="", addresses=("10.1.0.5",)
    )
    back = Nic(
        port_id="q", network_id="2", network_name="back", mac_address="", addresses=("10.2.0.5",)
    )
    adopted = SimpleNamespace(nics=(back, front), extras={})
    machine = Machine(connections=(Connection(network="front"), Connection(network="2")))

    networks = Server().attributes_as_named(machine, adopted)["networks"]

    assert (networks["front"], networks["2"]) == (["10.1.0.5"], ["10.2.0.5"])
