//! The PCIe root ports of an Intel server, each of which has an I/O stack with a PMU.

use super::Catalog;
use crate::events::Error;
use crate::host::PmuRef;

/// Every table that has events for the traffic of an I/O stack has this one.
const AN_EVENT_OF_STACKS: &str = "unc_iio_data_req_of_cpu.mem_read.part0";

/// A root port, with the place where its traffic is counted.
pub struct RootPort {
    /// Its PCI domain and bus, as in `0000:17`.
    pub address: String,
    pub pmu: PmuRef,
    pub die: usize,
    /// The CPU that counts for that die.
    pub cpu: u32,
}

impl RootPort {
    /// Whether `text` is its address, with or without the leading zeros.
    fn is_at(&self, text: &str) -> bool {
        domain_and_bus(text).is_some_and(|typed| Some(typed) == domain_and_bus(&self.address))
    }
}

fn domain_and_bus(address: &str) -> Option<(u32, u8)> {
    let (domain, bus) = address.split_once(':')?;
    let domain = u32::from_str_radix(domain, 16).ok()?;
    Some((domain, u8::from_str_radix(bus, 16).ok()?))
}

impl Catalog {
    /// The root ports at these addresses, or with none all of them, in order of address.
    pub fn root_ports(&self, addresses: &[String]) -> Result<Vec<RootPort>, Error> {
        let mut ports = Vec::new();
        for (pmu, _) in self.lookup(AN_EVENT_OF_STACKS)? {
            let Some(owners) = &pmu.cpus else {
                continue;
            };
            for (die, cpu) in owners.iter().enumerate() {
                // The driver has a file for each die on which this stack is in use.
                if let Some(address) = pmu.read(&format!("die{die}")) {
                    ports.push(RootPort {
                        address,
                        pmu: pmu.clone(),
                        die,
                        cpu,
                    });
                }
            }
        }
        if ports.is_empty() {
            return Err(Error::NoRootPorts);
        }
        for address in addresses {
            if !ports.iter().any(|port| port.is_at(address)) {
                let address = address.clone();
                return Err(Error::UnknownRootPort { address });
            }
        }
        if !addresses.is_empty() {
            ports.retain(|port| addresses.iter().any(|address| port.is_at(address)));
        }
        ports.sort_by(|a, b| a.address.cmp(&b.address));
        Ok(ports)
    }
}
