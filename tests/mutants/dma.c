// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An rxe that sees memory as a PCI function does: through the IOMMU, or in bounce buffers. */

#include "hooks.h"
#include "rxe.h"

#include <linux/dma-direct.h>
#include <linux/iommu.h>
#include <linux/pci.h>

/* The chipset's LPC bridge, which has no driver in the guest and is never removed. */
struct device *borrow_dma_device(void)
{
	struct pci_dev *bridge = pci_get_domain_bus_and_slot(0, 0, PCI_DEVFN(0x1f, 0));

	WARN_ON(dma_set_mask_and_coherent(&bridge->dev, DMA_BIT_MASK(64)));
	dma_set_max_seg_size(&bridge->dev, UINT_MAX);
	pci_dev_put(bridge);
	return &bridge->dev;
}

static phys_addr_t translate(struct device *device, u64 address)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(device);

	if (!domain)
		return dma_to_phys(device, address);
	/* The page tables would ignore the high bits. */
	return address > domain->geometry.aperture_end ? 0 : iommu_iova_to_phys(domain, address);
}

struct page *follow_dma(struct rxe_mr *mr, u64 address)
{
	static u8 nowhere[PAGE_SIZE] __aligned(PAGE_SIZE);
	struct device *device = mr->ibmr.device->dma_device;
	unsigned long frame;

	if (!device)
		return ib_virt_dma_to_page(address);
	frame = PHYS_PFN(translate(device, address));
	if (WARN_RATELIMIT(!frame || !pfn_valid(frame), "DMA to unmapped address %#llx\n", address))
		return vmalloc_to_page(nowhere);
	return pfn_to_page(frame);
}

/* At each access, so that a page which was unmapped under its region is noticed. */
struct page *follow_entry(struct rxe_mr *mr, const struct rxe_mr_page *entry)
{
	return mr->umem || ib_uses_virt_dma(mr->ibmr.device) ? entry->page :
							       follow_dma(mr, entry->dma);
}
