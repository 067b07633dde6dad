//! Adds the events that measure the traffic through PCIe root ports.

use super::RequestBuilder;
use crate::events::Error;

/// Each direction, with the name that its events have before `.part0`, `.part1` and so on. Inbound
/// requests are those that a device makes.
const DIRECTIONS: [(&str, &str); 4] = [
    ("inbound_read", "unc_iio_data_req_of_cpu.mem_read"),
    ("inbound_write", "unc_iio_data_req_of_cpu.mem_write"),
    ("outbound_read", "unc_iio_data_req_by_cpu.mem_read"),
    ("outbound_write", "unc_iio_data_req_by_cpu.mem_write"),
];

/// The events count units of four bytes.
const MEBIBYTES_PER_COUNT: f64 = 4.0 / (1 << 20) as f64;

impl RequestBuilder<'_> {
    pub(super) fn add_traffic(&mut self) -> Result<(), Error> {
        let Some(addresses) = &self.query.root_ports else {
            return Ok(());
        };
        for port in self.resolver.catalog.root_ports(addresses)? {
            for (direction, stem) in DIRECTIONS {
                let text = format!(
                    "{}/{stem}.part0,ch_mask={:#x},cpu={},name='{} {direction}'/",
                    port.pmu.name,
                    self.all_parts(stem)?,
                    port.cpu,
                    port.address
                );
                let added = self.add_list(&text)?;
                for column in &mut self.request.columns[added] {
                    column.event.scale = MEBIBYTES_PER_COUNT;
                    column.event.unit = "MiB".to_owned();
                }
            }
        }
        Ok(())
    }

    /// A bit for each part of a stack that the table has an event for.
    fn all_parts(&self, stem: &str) -> Result<u64, Error> {
        let catalog = self.resolver.catalog;
        let mut parts = 1;
        while parts < 32 && !catalog.lookup(&format!("{stem}.part{parts}"))?.is_empty() {
            parts += 1;
        }
        Ok((1 << parts) - 1)
    }
}
